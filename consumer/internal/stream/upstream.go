package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/reaper/reaper/consumer/internal/source"
)

// checkTransform refuses a stream that stores any of the routes' messages under
// another subject, since a consumer's filter matches the stored one.
func checkTransform(cfg jetstream.StreamConfig, routes Routes) error {
	if cfg.SubjectTransform == nil {
		return nil
	}
	from, to := cmp.Or(cfg.SubjectTransform.Source, ">"), cfg.SubjectTransform.Destination
	subject, renamed := firstOverlap(routes.Subjects(), from)
	if !renamed || to == from || to == "" {
		return nil
	}
	return Conflict{
		Cause: fmt.Sprintf("Stream %s has a subject_transform from %s to %s, so Reaper would never see %s.",
			cfg.Name, from, to, subject),
		Mend: "Take Reaper's subjects out of the transform, and publish again the events that it has renamed.",
	}
}

// FindCopy names a stream, with one of the subjects, that gets such messages though it does not
// capture them. The name is empty if there is none that the user may look at.
func (b *Binding) FindCopy(ctx context.Context, subjects []string) (name, subject string, err error) {
	names, err := b.allStreams(ctx)
	if err != nil {
		return "", "", err
	}
	for _, name := range names {
		_, isReapers := deploymentOf(name)
		if isReapers || strings.HasPrefix(name, "KV_") || strings.HasPrefix(name, "OBJ_") {
			continue
		}
		info, err := b.peekStream(ctx, name)
		if err != nil {
			return "", "", err
		}
		if info == nil {
			continue
		}
		if subject, err := b.copied(ctx, info.Config, subjects); subject != "" || err != nil {
			return name, subject, err
		}
	}
	return "", "", nil
}

// copied returns one of the subjects that a stream declares as an inflow or, where an inflow could be anything, holds.
func (b *Binding) copied(ctx context.Context, cfg jetstream.StreamConfig, subjects []string) (string, error) {
	subjects = Uncovered(cfg.Subjects, subjects)
	patterns := inflows(cfg)
	declared := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return strings.Trim(p, "*>.") == "" })
	if subject, ok := firstOverlap(subjects, declared...); ok || len(declared) == len(patterns) {
		return subject, nil
	}
	stream, err := b.js.Stream(ctx, cfg.Name)
	if err != nil {
		return "", err
	}
	for _, subject := range subjects {
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
		if err != nil {
			return "", err
		}
		if len(info.State.Subjects) > 0 {
			return subject, nil
		}
	}
	return "", nil
}

// inflows returns the subjects under which a stream stores what was not published to them here.
// A plain copy of a stream in this account and domain is none, as Reaper reads the original.
func inflows(cfg jetstream.StreamConfig) []string {
	var patterns []string
	if cfg.SubjectTransform != nil {
		patterns = append(patterns, destinationPattern(*cfg.SubjectTransform))
	}
	for _, from := range append([]*jetstream.StreamSource{cfg.Mirror}, cfg.Sources...) {
		if from == nil {
			continue
		}
		if from.External != nil && len(from.SubjectTransforms) == 0 {
			patterns = append(patterns, cmp.Or(from.FilterSubject, ">"))
		}
		for _, t := range from.SubjectTransforms {
			if from.External != nil || t.Destination != "" {
				patterns = append(patterns, destinationPattern(t))
			}
		}
	}
	return patterns
}

// destinationPattern turns the placeholders of a transform's destination into wildcards.
func destinationPattern(t jetstream.SubjectTransformConfig) string {
	tokens := strings.Split(cmp.Or(t.Destination, t.Source, ">"), ".")
	for i, token := range tokens {
		if strings.HasPrefix(token, "{{") || strings.HasPrefix(token, "$") {
			tokens[i] = "*"
		}
	}
	return strings.Join(tokens, ".")
}

// firstOverlap returns the first subject that overlaps any of the patterns.
func firstOverlap(subjects []string, patterns ...string) (string, bool) {
	for _, subject := range subjects {
		if slices.ContainsFunc(patterns, func(p string) bool { return source.Overlap(p, subject) }) {
			return subject, true
		}
	}
	return "", false
}

// Uncovered returns the subjects that none of the patterns covers.
func Uncovered(patterns, subjects []string) []string {
	return slices.DeleteFunc(slices.Clone(subjects), func(subject string) bool {
		return slices.ContainsFunc(patterns, func(p string) bool { return source.Covers(p, subject) })
	})
}
