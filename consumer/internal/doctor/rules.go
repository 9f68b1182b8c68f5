package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store/blob"
)

// touches reports whether a rule can apply to a key in some tenant's namespace.
func (b *bucket) touches(rule blob.Scope) bool {
	// The tenant whose folder the prefix runs into, if it gets as far as one.
	before, after, _ := strings.Cut(b.Namespace, "{tenant}")
	segment, _, whole := strings.Cut(strings.TrimPrefix(rule.Prefix, before), "/")
	if suffix, _, _ := strings.Cut(after, "/"); whole {
		segment = strings.TrimSuffix(segment, suffix)
	}
	folder := events.Bucket{Namespace: b.Namespace}.Folder(segment)
	return strings.HasPrefix(folder, rule.Prefix) || strings.HasPrefix(rule.Prefix, folder)
}

// covers reports whether a rule applies to every key in every tenant's namespace.
func (b *bucket) covers(rule blob.Scope) bool {
	before, _, _ := strings.Cut(b.Namespace, "{tenant}")
	return !rule.Filtered && strings.HasPrefix(before, rule.Prefix)
}

// noncurrentDays is how long the versions behind a delete marker last, or 0 if some stay for ever.
func (b *bucket) noncurrentDays() (days int) {
	for _, r := range b.lifecycle.value {
		if b.covers(r.Scope) && r.NoncurrentDays > 0 && r.NoncurrentKept == 0 && (days == 0 || r.NoncurrentDays < days) {
			days = r.NoncurrentDays
		}
	}
	return days
}

func describe(rule blob.Scope) string {
	var limits []string
	if rule.Prefix != "" {
		limits = append(limits, fmt.Sprintf("under %q", rule.Prefix))
	}
	if rule.Filtered {
		limits = append(limits, "for some tags or sizes")
	}
	if len(limits) == 0 {
		return fmt.Sprintf("Rule %q", rule.ID)
	}
	return fmt.Sprintf("Rule %q (%s)", rule.ID, strings.Join(limits, ", "))
}

func (b *bucket) checkLifecycle(retention config.Retention) {
	const check = "lifecycle"
	if b.lifecycle.err != nil {
		b.cannotTell(check, "whether a lifecycle rule deletes objects", "s3:GetLifecycleConfiguration", b.lifecycle.err)
		return
	}
	rules := slices.DeleteFunc(slices.Clone(b.lifecycle.value), func(r blob.LifecycleRule) bool {
		return !b.touches(r.Scope)
	})
	safe := true
	for _, r := range rules {
		if r.ExpireDays > 0 || !r.ExpireOn.IsZero() {
			when := "after " + english.Plural(r.ExpireDays, "day", "")
			safe = false
			if r.ExpireDays == 0 {
				when = "from " + r.ExpireOn.Format(time.DateOnly)
			}
			b.warn(check, fmt.Sprintf("%s deletes current objects %s, whatever their grace period, holds, "+
				"snapshots or references.", describe(r.Scope), when),
				fmt.Sprintf("Remove the expiry, or limit it to a prefix where no tenant has files. "+
					"The namespace is %q.", b.Namespace))
		}
		if r.NoncurrentDays > 0 || r.NoncurrentKept > 0 {
			spared := ""
			if r.NoncurrentKept > 0 {
				spared = fmt.Sprintf(", but for the newest %d", r.NoncurrentKept)
			}
			b.ok(check, fmt.Sprintf("%s removes noncurrent versions after %s%s.", describe(r.Scope),
				english.Plural(r.NoncurrentDays, "day", ""), spared))
		}
	}
	if safe {
		b.ok(check, "No lifecycle rule deletes current objects in Reaper's namespace.")
	}
	b.checkUploads(rules, retention)
}

// checkUploads asks what ends a multipart upload that no event names.
func (b *bucket) checkUploads(rules []blob.LifecycleRule, retention config.Retention) {
	const check = "uploads"
	aborts := func(r blob.LifecycleRule) string {
		return fmt.Sprintf("%s aborts unfinished multipart uploads after %s", describe(r.Scope),
			english.Plural(r.AbortDays, "day", ""))
	}
	early := slices.IndexFunc(rules, func(r blob.LifecycleRule) bool {
		return r.AbortDays > 0 && float64(r.AbortDays)*24 < retention.UploadSafety.Hours()
	})
	all := slices.IndexFunc(rules, func(r blob.LifecycleRule) bool { return r.AbortDays > 0 && b.covers(r.Scope) })
	switch {
	case early >= 0:
		b.warn(check, fmt.Sprintf("%s, sooner than retention.upload_safety (%s), even while parts still arrive.",
			aborts(rules[early]), span(retention.UploadSafety)),
			"Give the rule more days than your longest upload takes.")
	case all >= 0:
		b.ok(check, aborts(rules[all])+".")
	case b.Sweep.Every > 0 && b.Sweep.Apply:
		b.ok(check, "The scheduled sweep aborts multipart uploads that were left unfinished.")
	default:
		b.warn(check, "No rule or scheduled sweep aborts the multipart uploads that no event names, "+
			"so their parts may stay and be billed.",
			`Add a rule with AbortIncompleteMultipartUpload, or run "reaper sweep uploads --apply" regularly. `+
				`MinIO needs neither: it drops stale uploads itself.`)
	}
}

func (b *bucket) checkReplication() {
	const check = "replication"
	if b.replication.err != nil {
		b.cannotTell(check, "whether the bucket is replicated", "s3:GetReplicationConfiguration", b.replication.err)
		return
	}
	rules := slices.DeleteFunc(slices.Clone(b.replication.value), func(r blob.ReplicationRule) bool {
		return !b.touches(r.Scope)
	})
	if len(rules) == 0 {
		b.ok(check, "No replication rule copies objects in Reaper's namespace.")
	}
	for _, r := range rules {
		copies := fmt.Sprintf("%s copies objects to %s", describe(r.Scope), r.Destination)
		switch {
		case b.erases() && !r.VersionDeletes:
			b.warn(check, copies+" and does not pass on the deletion of a version, so an erased file stays there, "+
				"whatever its receipt says.",
				"Erase on the replica too, or give it its own expiry. On MinIO, replicate deletes.")
		case b.Versions != "erase" && !r.Markers:
			b.warn(check, copies+" and does not say to pass on delete markers, so a purged file may stay readable there.",
				"Turn on delete marker replication, and expire noncurrent versions on the replica.")
		case b.Versions == "erase":
			b.ok(check, copies+" and passes on the deletion of versions.")
		default:
			b.ok(check, copies+" and passes on delete markers. The versions behind them stay until the replica's "+
				"own rules expire them.")
		}
	}
}
