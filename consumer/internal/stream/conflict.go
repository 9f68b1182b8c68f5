package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Conflict says that the streams do not fit the settings, in a way that waiting cannot mend.
// It is found before anything is changed.
type Conflict struct {
	// Cause and Mend are whole sentences.
	Cause, Mend string
}

func (c Conflict) Error() string { return c.Cause + " " + c.Mend }

// IsConflict reports whether an error is a Conflict.
func IsConflict(err error) bool { return errors.As(err, &Conflict{}) }

// Check changes nothing. It returns the routes as FindRoutes does, or a Conflict if reading
// them would miss events, take another deployment's, or take its streams from it.
func (b *Binding) Check(ctx context.Context) (map[string]Routes, error) {
	byStream, err := FindRoutes(ctx, b.js, b.cfg, b.sources)
	if err != nil {
		return nil, err
	}
	if err := b.checkOwner(ctx); err != nil {
		return nil, err
	}
	if err := b.checkShrinking(ctx); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(byStream)) {
		if err := b.checkRoutes(ctx, name, byStream[name]); err != nil {
			return nil, err
		}
	}
	return byStream, nil
}

func (b *Binding) checkRoutes(ctx context.Context, name string, routes Routes) error {
	if name == "" {
		return b.checkAdoption(ctx, routes)
	}
	if err := b.checkNotForeign(ctx, name, routes); err != nil {
		return err
	}
	info, err := b.Info(ctx, name)
	if err != nil {
		return err
	}
	if err := checkTransform(info.Config, routes); err != nil {
		return err
	}
	if info.Config.Metadata[OwnerKey] != "" {
		return nil
	}
	return b.checkNotShared(ctx, name, routes)
}

// checkAdoption refuses to start capturing subjects whose messages arrive in some stream by another way.
func (b *Binding) checkAdoption(ctx context.Context, routes Routes) error {
	subjects := routes.Subjects()
	own, err := b.Info(ctx, b.Names.Events)
	if err == nil {
		subjects = Uncovered(own.Config.Subjects, subjects)
	} else if !absent(err) {
		return err
	}
	if len(subjects) == 0 {
		return nil
	}
	name, subject, err := b.FindCopy(ctx, subjects)
	if err != nil || name == "" {
		return err
	}
	return Conflict{
		Cause: fmt.Sprintf("Stream %s gets %s from a mirror, a source or a subject transform, and no stream captures "+
			"that subject itself. A copy can lag, so Reaper would not know of a hold in time.", name, subject),
		Mend: "Read the stream that the events are published to: set nats.domain, " +
			"nats.url or nats.subject_prefix to match it.",
	}
}
