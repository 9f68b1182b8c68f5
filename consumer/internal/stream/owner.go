package stream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/store"
)

// prefixKey, in the purge consumer's metadata, has the subject prefix of the last set-up.
// Reaper makes that consumer even where someone else made every stream.
const prefixKey = "reaper.subject_prefix"

const mendSharedEvents = "Give each deployment its own nats.subject_prefix, and sources that do not overlap."

func (b *Binding) prefix() string { return strings.TrimSuffix(b.cfg.SubjectPrefix, ".") }

// checkOwner refuses streams that another database set up with another prefix. With the
// same prefix, another database is a restored one; with the same database, the prefix was changed.
func (b *Binding) checkOwner(ctx context.Context) error {
	purge, err := b.js.Consumer(ctx, b.Names.Work, b.Names.PurgeConsumer)
	if absent(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("consumer %s on stream %s: %w", b.Names.PurgeConsumer, b.Names.Work, err)
	}
	prefix, recorded := purge.CachedInfo().Config.Metadata[prefixKey]
	if recorded && prefix == b.prefix() {
		return nil
	}
	if ours, err := b.setUpByThisDatabase(ctx); ours || err != nil {
		return err
	}
	if !recorded {
		prefixes, err := b.prefixesRead(ctx)
		if err != nil || len(prefixes) == 0 || slices.Contains(prefixes, b.prefix()) {
			return err
		}
		prefix = prefixes[0]
	}
	return Conflict{
		Cause: fmt.Sprintf("Stream %s belongs to a deployment with nats.subject_prefix %q, not %q, and this database "+
			"is not known to be that deployment's.", b.Names.Work, prefix, b.prefix()),
		Mend: `Give a second deployment its own nats.deployment. ` +
			`To change a prefix, start "reaper run" with the new one ` +
			"on the database that last ran with the old one.",
	}
}

// setUpByThisDatabase looks for the latest commit token, or before the first commit for a stream's mark.
func (b *Binding) setUpByThisDatabase(ctx context.Context) (bool, error) {
	if b.db == nil {
		return false, nil
	}
	marks, err := b.db.Marks(ctx)
	if store.SchemaMissing(err) {
		return false, nil
	} else if err != nil || len(marks) == 0 {
		return false, err
	}
	token, found, err := b.stored(ctx, b.Names.Commits, getRequest{LastBy: b.Names.CommitSubject})
	if err != nil && !absent(err) {
		return false, err
	}
	if found {
		return b.db.Journaled(ctx, store.Text(string(token.Data)))
	}
	for _, mark := range marks {
		info, err := b.peekStream(ctx, mark.Stream)
		if err != nil {
			return false, err
		}
		if info != nil && mark.Created.Equal(MarkAt(info, 0).Created) {
			return true, nil
		}
	}
	return false, nil
}

// prefixesRead finds the prefix of a release that recorded none, in the filters of its consumers.
func (b *Binding) prefixesRead(ctx context.Context) ([]string, error) {
	names, err := b.allStreams(ctx)
	if err != nil {
		return nil, err
	}
	var prefixes []string
	for _, name := range names {
		filters, err := b.peekFilters(ctx, name, b.Names.KeepConsumer)
		if err != nil {
			return nil, err
		}
		for _, filter := range filters {
			if prefix, ok := strings.CutSuffix("."+filter, "."+events.SubjectHoldPlaced); ok {
				prefixes = append(prefixes, strings.TrimPrefix(prefix, "."))
			}
		}
	}
	return prefixes, nil
}

// checkNotForeign refuses a stream that another deployment created.
func (b *Binding) checkNotForeign(ctx context.Context, name string, routes Routes) error {
	deployment, ok := deploymentOf(name)
	if !ok || deployment == b.cfg.Deployment {
		return nil
	}
	// An application may have given its own stream such a name.
	info, err := b.peekStream(ctx, name)
	if err != nil || info != nil && info.Config.Metadata[OwnerKey] == "" {
		return err
	}
	return Conflict{Mend: mendSharedEvents, Cause: fmt.Sprintf(
		"Stream %s captures %s and belongs to %s, so both would act on the same events.",
		name, routes[0].Subject, describe(deployment))}
}

// checkNotShared refuses subjects of an application's stream that another deployment reads.
func (b *Binding) checkNotShared(ctx context.Context, name string, routes Routes) error {
	streams, err := b.allStreams(ctx)
	if err != nil {
		return err
	}
	for _, stream := range streams {
		deployment, ok := deploymentOf(stream)
		other := NamesFor(config.NATS{Deployment: deployment})
		if !ok || deployment == b.cfg.Deployment || stream != other.Work {
			continue
		}
		for _, durable := range []string{other.KeepConsumer, other.DeleteConsumer} {
			filters, err := b.peekFilters(ctx, name, durable)
			if err != nil {
				return err
			}
			if subject, shared := firstOverlap(routes.Subjects(), filters...); shared {
				return Conflict{
					Cause: fmt.Sprintf("On stream %s, %s already reads %s, so both would act on the same events.",
						name, describe(deployment), subject),
					Mend: mendSharedEvents + " If that one is gone for good, delete its consumer " + durable + ".",
				}
			}
		}
	}
	return nil
}

func describe(deployment string) string {
	if deployment == "" {
		return "the deployment that has no nats.deployment"
	}
	return "deployment " + deployment
}
