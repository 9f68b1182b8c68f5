package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// questions are asked of the database that holds the waiting cleanups.
var questions = []string{
	"status",
	"list --limit 100",
	"list --limit 100 --reason grace",
	"list --limit 100 --reason hold",
	"list --limit 100 --reason queued",
	"list --limit 100 --reason rewritten",
	"list --limit 100 --tenant " + mainTenant,
	"list --limit 100 --tenant absent",
	"list --limit 100 --due-before now",
	"list --limit 100 --bucket " + bucketName,
	"list --tenant " + mainTenant + " --file waiting_000000002",
	"list --key " + doomedFolder + "waiting_000000002.jpg",
	"report --since 30d --within 30d",
	"audit --tenant " + mainTenant + " --file waiting_000000002",
	"audit --tenant " + mainTenant + " --limit 100",
	"audit --tenant absent",
	"audit --action hold.placed --format csv",
	"audit --since 2h --until 1h",
	"explain --tenant " + mainTenant + " --file waiting_000000002",
	"explain --key " + doomedFolder + "waiting_000000002.jpg",
	"explain --tenant " + mainTenant,
}

// answers times each question as a whole command, from start to exit.
func answers(ctx context.Context, b *bench) (sample, error) {
	p, err := b.crowd(ctx)
	if err != nil {
		return sample{}, err
	}
	if err := p.seedReasons(ctx); err != nil {
		return sample{}, fmt.Errorf("seed the reasons: %w", err)
	}
	s := sample{answers: map[string]time.Duration{}}
	env := []string{"REAPER_NATS_URL=" + p.nats.URL(), "REAPER_DATABASE_URL=" + b.postgres.URL(p.name), "REAPER_BUCKETS=" + bucketName}
	for _, question := range questions {
		start := time.Now()
		if out, err := b.command(ctx, append(env, b.minio.access().env()...), b.reaper, strings.Fields(question)...).CombinedOutput(); err != nil {
			return s, fmt.Errorf("reaper %s: %w\n%s", question, err, out)
		}
		s.answers[question] = time.Since(start)
		s.took += s.answers[question]
	}
	return s, nil
}

func answerRows(o options, r results) (rows []row) {
	for _, question := range questions {
		of := func(s sample) time.Duration { return s.answers[question] }
		rows = append(rows, figure("`reaper "+question+"`", of(r.medianBy(answering, of)).Seconds(), " s", fmt.Sprintf("%d deleted files", o.waitingCount())))
	}
	return rows
}
