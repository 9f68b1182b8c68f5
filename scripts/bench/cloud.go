package main

import (
	"context"
	"fmt"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"
)

const (
	// bareReads is how many HEADs or listings the bare calls have in flight.
	bareReads   = 64
	hlsSegments = 50
	// The throttling stores allow this many requests in flight, or in a second.
	allowedInFlight  = 24
	allowedPerSecond = 500
)

// cloudLatency is about what S3 takes from inside its region.
var cloudLatency = manner{perRequest: 25 * time.Millisecond, perBatch: 300 * time.Millisecond}

// A cloudLoad is a workload against an imitation with a cloud's latency.
type cloudLoad struct {
	// percent is its number of files, as a share of -files.
	percent                     int
	segments                    int
	mostInFlight, mostPerSecond int
}

var (
	plainLoad = cloudLoad{percent: 200}
	hlsLoad   = cloudLoad{percent: 60, segments: hlsSegments}

	bareChecked       = &side{name: "bare HEADs and deletes", run: bareOnMinIO}
	bareCloud         = &side{name: "cloud, bare calls", run: plainLoad.bare}
	cloud             = &side{name: "cloud", run: plainLoad.purge}
	bareCloudHLS      = &side{name: "cloud with HLS, bare calls", run: hlsLoad.bare}
	cloudHLS          = &side{name: "cloud with HLS", run: hlsLoad.purge}
	throttledInFlight = &side{name: "throttled in flight", run: cloudLoad{percent: 100, mostInFlight: allowedInFlight}.purge}
	throttledRate     = &side{name: "throttled by rate", run: cloudLoad{percent: 100, mostPerSecond: allowedPerSecond}.purge}
)

func (l cloudLoad) files(b *bench) int { return max(1, b.files*l.percent/100) }

func (l cloudLoad) store() *imitation {
	m := cloudLatency
	m.mostInFlight, m.mostPerSecond = l.mostInFlight, l.mostPerSecond
	return imitate(m)
}

// purge runs Reaper with default settings.
func (l cloudLoad) purge(ctx context.Context, b *bench) (sample, error) {
	store := l.store()
	s, err := b.withPipeline(ctx, func(p *pipeline) (sample, error) {
		return p.purge(ctx, store, setup{checkWrites: true, segments: l.segments}, l.files(b))
	})
	s.traffic = store.stop()
	return s, err
}

func (l cloudLoad) bare(ctx context.Context, b *bench) (sample, error) {
	store := l.store()
	s, err := b.bareCalls(ctx, store, withSegments(l.segments, b.newFiles(l.files(b))))
	s.traffic = store.stop()
	return s, err
}

func bareOnMinIO(ctx context.Context, b *bench) (sample, error) {
	return b.bareCalls(ctx, b.minio, b.newFiles(b.files))
}

// bareCalls times a HEAD of each file and a listing of its prefix, and then the deletes.
func (b *bench) bareCalls(ctx context.Context, store bucket, files []file) (sample, error) {
	client, err := store.access().client()
	if err != nil {
		return sample{}, err
	}
	keys := keysOf(files...)
	if err := store.fill(ctx, keys); err != nil {
		return sample{}, err
	}
	s, err := b.timed(ctx, len(files), func() (time.Time, error) {
		var reads errgroup.Group
		reads.SetLimit(bareReads)
		for _, f := range files {
			reads.Go(func() error { return readBare(ctx, client, f) })
		}
		if err := reads.Wait(); err != nil {
			return time.Time{}, err
		}
		err := deleteBare(ctx, client, keys)
		return time.Now(), err
	})
	if err != nil {
		return s, err
	}
	return s, expect(ctx, store, nil)
}

func readBare(ctx context.Context, client *minio.Client, f file) error {
	primary := keysOf(file{tenant: f.tenant, id: f.id})[0]
	if _, err := client.StatObject(ctx, bucketName, primary, minio.StatObjectOptions{}); err != nil || f.segments == 0 {
		return err
	}
	for object := range client.ListObjectsIter(ctx, bucketName, minio.ListObjectsOptions{Prefix: f.prefix(), Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
	}
	return nil
}

func cloudRows(_ options, r results) []row {
	title := fmt.Sprintf("Default settings at a cloud's latency, %d files, beside bare `HEAD`s and deletes †", r.median(cloud).files)
	return []row{r.speed(title, cloud, bareCloud), r.perFile("`HEAD`s for a file there †", cloud, "HeadObject")}
}

func cloudHLSRows(_ options, r results) []row {
	title := fmt.Sprintf("Default settings at a cloud's latency, %d files with %d HLS segments each, beside the bare calls †",
		r.median(cloudHLS).files, hlsSegments)
	return []row{
		r.speed(title, cloudHLS, bareCloudHLS),
		r.perFile("`HEAD`s for a file there †", cloudHLS, "HeadObject"),
		r.perFile("Listings for a file there †", cloudHLS, "ListObjects"),
	}
}

// perFile counts one kind of request, in the run that made most.
func (r results) perFile(title string, s *side, kind string) row {
	var most int
	for _, one := range r[s] {
		most = max(most, one.traffic.requests[kind])
	}
	median := r.median(s)
	detail := fmt.Sprintf("%d in all; up to %d requests in flight, and %.0f MB", most, median.traffic.peak, median.peakMB)
	return figure(title, float64(most)/float64(median.files), "", detail)
}

func throttledRows(_ options, r results) []row {
	return []row{
		r.refusals(fmt.Sprintf("Requests refused by a store that allows %d in flight †", allowedInFlight), throttledInFlight),
		r.refusals(fmt.Sprintf("Requests refused by a store that allows %d a second †", allowedPerSecond), throttledRate),
	}
}

func (r results) refusals(title string, s *side) row {
	median := r.median(s)
	all := median.traffic.refused
	for _, served := range median.traffic.requests {
		all += served
	}
	detail := fmt.Sprintf("%d of %d, with default settings; %.0f files/s", median.traffic.refused, all, median.filesPerSecond())
	return figure(title, 100*float64(median.traffic.refused)/float64(all), "%", detail)
}
