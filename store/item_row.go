package store

import (
	"context"
	"database/sql"
	"fmt"
	"reflect"
	"time"
)

// itemRow is an item with the forms in which it is written.
type itemRow struct {
	*Item
	// packs says that the record is written, and packed.
	packs bool
	// purge is the item's only one, if the columns claimed_at, purged_at and objects say all of it.
	purge *Purge
}

func rowsOf(items []*Item) []itemRow {
	rows := make([]itemRow, len(items))
	for n, i := range items {
		// HoldItems searches the JSON of holds.
		rows[n] = itemRow{Item: i, packs: !i.SameFacts && i.Kind != HoldKind && i.Record.isSmall()}
		if len(i.Record.Purges) == 1 && i.isOrdinary(i.Record.Purges[0]) {
			rows[n].purge = &i.Record.Purges[0]
		}
	}
	return rows
}

func (i *Item) isOrdinary(p Purge) bool {
	ordinary := Purge{Part: string(Main), ClaimedAt: p.ClaimedAt, FinishedAt: p.FinishedAt, Objects: p.Objects}
	if len(p.Kept) == 0 {
		p.Kept = nil
	}
	fitsColumn := !p.ClaimedAt.IsZero() && p.ClaimedAt.Nanosecond()%1000 == 0
	return fitsColumn && p.FinishedAt.Equal(i.PurgedAt) && reflect.DeepEqual(p, ordinary)
}

var recordColumn = jsonColumn("record", sqlJSON, func(i itemRow) *Record { return onlyIf(!i.SameFacts, &i.Record) })

// stateFields are the columns that can change. They have no record for an item whose facts are as stored.
var stateFields = columns[itemRow]{
	textColumn("status", func(i itemRow) string { return string(i.Status) }),
	textColumn("project_id", func(i itemRow) string { return i.ProjectID }),
	{name: "file_id", sent: sqlText, add: func(a *array, i itemRow) {
		if i.FileID == i.Name && i.Name != "" {
			a.null()
		} else {
			a.text(i.FileID)
		}
	}},
	timeColumn("deleted_at", func(i itemRow) time.Time { return i.DeletedAt }),
	timeColumn("purge_after", func(i itemRow) time.Time { return i.PurgeAfter }),
	timeColumn("purged_at", func(i itemRow) time.Time { return i.PurgedAt }),
	timeColumn("shares_from", func(i itemRow) time.Time { return i.SharesFrom }),
	amountColumn("used", func(i itemRow) int64 { return i.Used }),
	amountColumn("reserved", func(i itemRow) int64 { return i.Reserved }),
	amountColumn("trashed", func(i itemRow) int64 { return i.Trashed }),
	flagColumn("remains", func(i itemRow) bool { return i.Remains }),
	flagColumn("has_outcomes", func(i itemRow) bool { return i.HasOutcomes }),
	namesColumn("protects", func(i itemRow) []int64 { return i.Protects }),
	{name: "record", sent: sqlJSON, add: func(a *array, i itemRow) {
		if i.packs {
			a.text("0")
		} else {
			recordColumn.add(a, i)
		}
	}},
	{name: "packed", sent: sqlBytea, add: func(a *array, i itemRow) {
		if i.packs {
			a.element(func() { a.bytes = i.Record.appendPacked(a.bytes, i.Name) })
		} else {
			a.null()
		}
	}},
	timeColumn("last_event_at", func(i itemRow) time.Time {
		if last := i.Record.lastEventAt(); !i.PurgedAt.IsZero() && last.After(i.PurgedAt) {
			return last
		}
		return time.Time{}
	}),
	jsonColumn("purges", sqlJSON, func(i itemRow) *Purges {
		return onlyIf(len(i.Record.Purges) > 0 && i.purge == nil, &i.Record.Purges)
	}),
	timeColumn("claimed_at", func(i itemRow) time.Time {
		if i.purge == nil {
			return time.Time{}
		}
		return i.purge.ClaimedAt
	}),
	amountColumn("objects", func(i itemRow) int64 {
		if i.purge == nil {
			return 0
		}
		return i.purge.Objects
	}),
}

var newItemFields = append(columns[itemRow]{
	textColumn("tenant_id", func(i itemRow) string { return i.Tenant }),
	textColumn("kind", func(i itemRow) string { return string(i.Kind) }),
	textColumn("name", func(i itemRow) string { return i.Name }),
}, stateFields...)

var storedItemFields = append(columns[itemRow]{
	numberColumn("id", func(i itemRow) int64 { return i.ID }),
}, stateFields...)

const itemColumns = `i.id, i.tenant_id, i.kind, i.name, i.status, i.project_id, coalesce(i.file_id, i.name),
	i.deleted_at, i.purge_after, i.purged_at, i.shares_from,
	coalesce(i.used, 0), coalesce(i.reserved, 0), coalesce(i.trashed, 0),
	i.remains, i.has_outcomes, i.protects, i.record, i.packed, i.purges, i.claimed_at, coalesce(i.objects, 0)`

// items runs a query that selects itemColumns.
func (r Reader) items(ctx context.Context, query string, args ...any) ([]*Item, error) {
	var i Item
	var record, packed sql.RawBytes
	var claimedAt time.Time
	var objects int64
	into := []any{
		&i.ID, &i.Tenant, (*string)(&i.Kind), &i.Name, (*string)(&i.Status), &i.ProjectID, &i.FileID,
		(*timeOrZero)(&i.DeletedAt), (*timeOrZero)(&i.PurgeAfter), (*timeOrZero)(&i.PurgedAt),
		(*timeOrZero)(&i.SharesFrom), &i.Used, &i.Reserved, &i.Trashed, &i.Remains, &i.HasOutcomes,
		(*nameList)(&i.Protects), &record, &packed, &i.Record.Purges, (*timeOrZero)(&claimedAt), &objects,
	}
	return scanAll(ctx, r, func(rows *sql.Rows) (*Item, error) {
		i = Item{}
		err := rows.Scan(into...)
		if err != nil {
			return nil, err
		}
		if packed != nil {
			err = i.Record.unpack(packed, i.Name)
		} else {
			err = i.Record.Scan([]byte(record))
		}
		if err != nil {
			return nil, fmt.Errorf("read the record of item %d: %w", i.ID, err)
		}
		if !claimedAt.IsZero() {
			i.Record.Purges = Purges{
				{Part: string(Main), ClaimedAt: claimedAt.UTC(), FinishedAt: i.PurgedAt.UTC(), Objects: objects},
			}
		}
		return new(i), nil
	}, query, args...)
}
