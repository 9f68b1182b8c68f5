package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/events"
)

// observation is what a run left behind.
type observation struct {
	// stored is when JetStream first stored each event, by id.
	stored   map[string]time.Time
	messages int
	deleted  map[string]deletion
	// present has the keys with any version or upload, and hidden those whose versions a marker hides.
	present, hidden map[string]bool
	// served has the keys that the CDN still serves.
	served map[string]bool
	// listed has the reason that `reaper list` gives for each file with an open cleanup.
	listed map[ref]string

	status   map[ref]string
	shares   map[string]bool
	usage    map[string]usage
	audit    []purge
	receipts []purge
	// troubles are deadlocks, gaps, dead letters and the like.
	troubles []string
}

type usage struct{ Used, Reserved, Trashed int64 }

// purge is a finished cleanup, as the audit log or a receipt reports it.
type purge struct {
	action, receiptID string
	at                time.Time
	data              events.ReceiptData
}

func (s *stack) observe(ctx context.Context, holdings []*holding) (*observation, error) {
	o := &observation{stored: map[string]time.Time{}, present: map[string]bool{}, status: map[ref]string{},
		hidden: map[string]bool{}, served: map[string]bool{}, listed: map[ref]string{},
		shares: map[string]bool{}, usage: map[string]usage{}}
	if err := s.readList(ctx, o); err != nil {
		return nil, err
	}
	// With Reaper gone nothing moves, so all the sources show the same moment.
	for _, r := range s.reapers {
		if err := r.alive(); err != nil {
			o.troubles = append(o.troubles, err.Error())
		}
		r.kill()
	}
	for _, store := range s.stores {
		store.proxy.server.Close()
	}
	o.deleted = s.deleted()
	return o, errors.Join(s.readBuckets(ctx, o), s.readCDN(ctx, o, holdings),
		s.readViews(ctx, o), s.readAudit(ctx, o), s.readTroubles(ctx, o),
		s.readStream(ctx, eventStream, func(m *jetstream.RawStreamMsg) error {
			var body struct {
				ID      string
				Payload struct{ ID string }
			}
			err := json.Unmarshal(m.Data, &body)
			o.messages++
			if id := cmp.Or(body.ID, body.Payload.ID); o.stored[id].IsZero() {
				o.stored[id] = m.Time
			}
			return err
		}),
		s.readStream(ctx, "REAPER_DONE", func(m *jetstream.RawStreamMsg) error {
			r, err := events.DecodeReceipt(m.Data)
			if err == nil && r.Data.Outcome != nil {
				o.receipts = append(o.receipts, purge{r.Type, r.ID, r.Time, r.Data})
			}
			return err
		}))
}

func (s *stack) readStream(ctx context.Context, name string, each func(*jetstream.RawStreamMsg) error) error {
	var stream jetstream.Stream
	err := retry(ctx, time.Minute, func(ctx context.Context) (err error) {
		stream, err = s.js.Stream(ctx, name)
		return err
	})
	for sequence := uint64(1); err == nil && sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
		var m *jetstream.RawStreamMsg
		err = retry(ctx, 20*time.Second, func(ctx context.Context) (err error) {
			m, err = stream.GetMsg(ctx, sequence)
			return err
		})
		if err == nil {
			err = each(m)
		}
	}
	if err != nil {
		return fmt.Errorf("stream %s: %w", name, err)
	}
	return nil
}

func (s *stack) readBuckets(ctx context.Context, o *observation) error {
	for bucket, store := range s.stores {
		versions, err := s.versions(ctx, bucket, "")
		for _, v := range versions {
			o.present[v.Key] = true
			if v.IsLatest && v.IsDeleteMarker {
				o.hidden[v.Key] = true
			}
		}
		for upload := range store.client.ListIncompleteUploads(ctx, bucket, "", true) {
			o.present[uploadName(upload.Key)] = true
			err = errors.Join(err, upload.Err)
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (s *stack) readCDN(ctx context.Context, o *observation, holdings []*holding) error {
	for _, h := range holdings {
		if !h.cached {
			continue
		}
		status, err := s.cdn.visit(ctx, h.key)
		if err != nil {
			return err
		}
		o.served[h.key] = status != http.StatusNotFound
	}
	return nil
}

func (s *stack) readList(ctx context.Context, o *observation) error {
	output, _, err := s.command(ctx, s.reapers[0], "list", "--json")
	for lines := json.NewDecoder(bytes.NewReader(output)); err == nil && lines.More(); {
		var row struct {
			Tenant             string `json:"tenant_id"`
			Kind, Name, Reason string
		}
		err = lines.Decode(&row)
		if row.Kind == "file" {
			o.listed[ref{events.ReceiptFilePurged, row.Tenant, row.Name}] = row.Reason
		}
	}
	return err
}

func (s *stack) readViews(ctx context.Context, o *observation) error {
	var files []struct{ Tenant, ID, Status string }
	var shares []string
	var tenants []struct {
		Tenant                  string
		Used, Reserved, Trashed int64
	}
	err := errors.Join(
		s.db.SelectContext(ctx, &files, `SELECT tenant_id AS tenant, file_id AS id, status FROM reaper.file_status`),
		s.db.SelectContext(ctx, &shares, `SELECT share_id FROM reaper.live_shares`),
		s.db.SelectContext(ctx, &tenants, `SELECT tenant_id AS tenant, used_bytes AS used,
			reserved_bytes AS reserved, trashed_bytes AS trashed FROM reaper.usage`))
	for _, f := range files {
		o.status[ref{events.ReceiptFilePurged, f.Tenant, f.ID}] = f.Status
	}
	for _, id := range shares {
		o.shares[id] = true
	}
	for _, t := range tenants {
		o.usage[t.Tenant] = usage{t.Used, t.Reserved, t.Trashed}
	}
	return err
}

func (s *stack) readAudit(ctx context.Context, o *observation) error {
	var rows []struct {
		At     time.Time
		Action string
		Detail []byte
	}
	err := s.db.SelectContext(ctx, &rows, `SELECT at, action, detail FROM reaper.audit
		WHERE action ~ '\.(purged|cleaned)$' ORDER BY id`)
	for _, row := range rows {
		p := purge{action: row.Action, at: row.At}
		if err := json.Unmarshal(row.Detail, &p.data); err != nil {
			return err
		}
		if p.data.Outcome == nil {
			return fmt.Errorf("an audit row for %s has no outcome: %s", row.Action, row.Detail)
		}
		o.audit = append(o.audit, p)
	}
	return err
}

func (s *stack) readTroubles(ctx context.Context, o *observation) error {
	var found []string
	err := s.db.SelectContext(ctx, &found, `SELECT 'history gap: ' || cause FROM reaper.gaps
		UNION ALL SELECT format('dead letter on %s: %s: %s', subject, field, cause) FROM reaper.dead_letters`)
	if err != nil {
		return err
	}
	o.troubles = append(o.troubles, found...)
	// A crash resets pg_stat_database, so only the log has every deadlock.
	log, err := os.ReadFile(filepath.Join(s.dir, "postgres", "postgres.log"))
	if err != nil {
		return err
	}
	if strings.Count(string(log), "ready to accept connections") <= s.struck.counts()[crashPostgres] {
		return errors.New("the Postgres log does not cover every start, so it could hide a deadlock")
	}
	if n := strings.Count(string(log), "deadlock detected"); n > 0 {
		o.troubles = append(o.troubles, fmt.Sprintf("Postgres logged %d deadlocks", n))
	}
	return nil
}
