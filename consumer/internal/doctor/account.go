package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/stream"
)

// account checks that the account's limits leave room for what Reaper would create and write.
func (d Deployment) account(n *notes, account answer[*jetstream.AccountInfo], streams []usedStream) {
	if account.err != nil {
		n.warn("jetstream", fmt.Sprintf("JetStream is enabled. Cannot tell the account's limits: %v.", account.err),
			"Let the user publish to $JS.API.INFO.")
		return
	}
	var missing []string
	var largest, reserving int64
	var consumers int
	for _, s := range streams {
		consumers = max(consumers, len(s.durables))
		if s.info == nil {
			missing = append(missing, s.name)
		}
		if s.own.MaxBytes == 0 || s.info != nil && s.info.Config.Metadata[stream.OwnerKey] == "" {
			continue
		}
		largest = max(largest, s.own.MaxBytes)
		reserving += s.own.MaxBytes
		if s.info != nil {
			reserving -= max(0, s.info.Config.MaxBytes)
		}
	}
	replicas := d.Config.NATS.Replicas
	allowance, allowed := stream.AllowanceOf(account.value, replicas)
	limits, names := allowance.Limits, strings.Join(missing, ", ")
	reserving *= allowance.Copies
	switch {
	case !allowed:
		n.fail("jetstream",
			fmt.Sprintf("The account has no tier for streams with %s.", english.Plural(replicas, "replica", "")),
			"Set nats.replicas to one of the account's tiers.")
	case len(missing) > 0 && limits.MaxBytesRequired && d.Config.NATS.MaxBytes == 0:
		n.fail("jetstream",
			fmt.Sprintf("The account requires max_bytes on every stream, so Reaper cannot create %s.", names),
			"Set nats.max_bytes.")
	case len(missing) > 0 && limits.MaxStreams > 0 && allowance.Streams+len(missing) > limits.MaxStreams:
		n.fail("jetstream", fmt.Sprintf("The account allows %s, which leaves no room for %s.",
			english.Plural(limits.MaxStreams, "stream", ""), names), "Raise the account's max_streams.")
	case len(missing) > 0 && limits.MaxStore == 0:
		n.fail("jetstream", "The account may keep nothing on disk.", "Raise the account's max_file.")
	case limits.MaxConsumers > 0 && consumers > limits.MaxConsumers:
		n.fail("jetstream", fmt.Sprintf("The account allows %s on a stream, and Reaper needs %d.",
			english.Plural(limits.MaxConsumers, "consumer", ""), consumers), "Raise the account's max_consumers.")
	case limits.StoreMaxStreamBytes > 0 && largest > limits.StoreMaxStreamBytes:
		n.fail("jetstream", fmt.Sprintf("The account allows a stream at most %s.",
			humanize.IBytes(uint64(limits.StoreMaxStreamBytes))), "Lower nats.max_bytes.")
	case reserving > 0 && limits.MaxStore > 0 && int64(allowance.ReservedStore)+reserving > limits.MaxStore:
		n.fail("jetstream", fmt.Sprintf("The account's storage has no room to reserve another %s for Reaper's streams.",
			humanize.IBytes(uint64(reserving))), "Lower nats.max_bytes, or raise the account's max_file.")
	case allowance.Full():
		n.fail("jetstream", "The account's storage is full, so NATS refuses Reaper's writes.",
			"Raise the account's max_file, or shorten what its streams keep.")
	default:
		n.ok("jetstream", "JetStream is enabled.")
	}
}

// permissions asks about the subjects without which "reaper run" cannot consume.
func (d Deployment) permissions(ctx context.Context, n *notes, js jetstream.JetStream, streams []usedStream) {
	names := stream.NamesFor(d.Config.NATS)
	needed := []string{names.CommitSubject, names.WorkSubject}
	for _, s := range streams {
		if s.info == nil {
			needed = append(needed, stream.API(js, "STREAM.CREATE."+s.name))
		} else if len(s.adopted) > 0 {
			needed = append(needed, stream.API(js, "STREAM.UPDATE."+s.name))
		}
		if s.name != names.Work && s.name != names.Receipts {
			needed = append(needed, stream.API(js, "STREAM.MSG.GET."+s.name))
		}
		for _, durable := range s.durables {
			for _, request := range []string{"CREATE", "INFO", "MSG.NEXT"} {
				needed = append(needed, stream.API(js, "CONSUMER."+request+"."+s.name+"."+durable))
			}
		}
	}
	var lacking []string
	for _, subject := range needed {
		denied, err := ask(ctx, d.Timeout, func(ctx context.Context) (bool, error) {
			return stream.Denied(ctx, js, subject)
		})
		if err != nil {
			n.warn("permissions", fmt.Sprintf("Cannot tell what the user may do: %v.", err), "Run this again.")
			return
		}
		if denied {
			lacking = append(lacking, subject)
		}
	}
	if len(lacking) > 0 {
		n.fail("permissions", "The user may not publish to "+strings.Join(lacking, ", ")+".",
			"Allow these subjects, as the files in deploy/permissions do.")
		return
	}
	n.ok("permissions", "The user may set up and read Reaper's streams.")
}

// copies warns of events that arrive in a stream which Reaper does not read.
func (d Deployment) copies(ctx context.Context, n *notes, binding *stream.Binding, streams []usedStream) {
	i := slices.IndexFunc(streams, func(s usedStream) bool { return s.name == binding.Names.Events })
	if i < 0 || len(streams[i].events) == 0 {
		return
	}
	found, err := ask(ctx, d.Timeout, func(ctx context.Context) (string, error) {
		name, subject, err := binding.FindCopy(ctx, streams[i].events)
		if name == "" {
			return "", err
		}
		return fmt.Sprintf("Stream %s gets %s from a mirror, a source or a subject transform, "+
			"and Reaper does not read it there.",
			name, subject), err
	})
	if err != nil {
		n.warn("conflict", fmt.Sprintf("Cannot tell whether other streams get Reaper's subjects: %v.", err),
			"Run this again.")
	} else if found != "" {
		n.warn("conflict", found,
			"If those events are meant for this deployment, connect it to where they are published.")
	}
}
