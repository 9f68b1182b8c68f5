package main

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/devstack"
)

// peer seeds MinIO, times remove, and checks the bucket.
func (b *bench) peer(ctx context.Context, files []file, remove func() (time.Time, error)) (sample, error) {
	if err := b.minio.fill(ctx, keysOf(files...)); err != nil {
		return sample{}, err
	}
	s, err := b.timed(ctx, len(files), remove)
	if err != nil {
		return s, err
	}
	return s, expect(ctx, b.minio, nil)
}

// bareDeletes deletes known keys, and asks nothing first.
func bareDeletes(times int) trial {
	return func(ctx context.Context, b *bench) (sample, error) {
		files := b.newFiles(times * b.files)
		keys := keysOf(files...)
		return b.peer(ctx, files, func() (time.Time, error) {
			err := deleteBare(ctx, b.minio.client, keys)
			return time.Now(), err
		})
	}
}

// deleteBare sends 1,000 keys to a request and 4 requests at a time.
func deleteBare(ctx context.Context, client *minio.Client, keys []string) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(4)
	for batch := range slices.Chunk(keys, 1000) {
		requests.Go(func() (err error) {
			objects := make(chan minio.ObjectInfo, len(batch))
			for _, key := range batch {
				objects <- minio.ObjectInfo{Key: key}
			}
			close(objects)
			for failure := range client.RemoveObjects(ctx, bucketName, objects, minio.RemoveObjectsOptions{}) {
				err = failure.Err
			}
			return err
		})
	}
	return requests.Wait()
}

// tool times a program that is given the folder, and so has to list it too.
func (b *bench) tool(ctx context.Context, env []string, program string, args ...string) (sample, error) {
	return b.peer(ctx, b.newFiles(b.files), func() (time.Time, error) {
		output, err := b.command(ctx, env, program, args...).CombinedOutput()
		if err != nil {
			return time.Time{}, fmt.Errorf("%s: %w; its output ends with %q", program, err, output[max(0, len(output)-500):])
		}
		return time.Now(), nil
	})
}

func rcloneDelete(ctx context.Context, b *bench) (sample, error) {
	a := b.minio.access()
	return b.tool(ctx, []string{
		"RCLONE_S3_PROVIDER=Minio", "RCLONE_S3_ENDPOINT=" + a.endpoint, "RCLONE_S3_REGION=" + devstack.Region,
		"RCLONE_S3_ACCESS_KEY_ID=" + a.accessKey, "RCLONE_S3_SECRET_ACCESS_KEY=" + a.secretKey,
	}, "rclone", "delete", "--checkers", "16", "--fast-list", ":s3:"+bucketName+"/"+doomedFolder)
}

func mcRemove(ctx context.Context, b *bench) (sample, error) {
	a := b.minio.access()
	host, err := url.Parse(a.endpoint)
	if err != nil {
		return sample{}, err
	}
	host.User = url.UserPassword(a.accessKey, a.secretKey)
	return b.tool(ctx, []string{"MC_HOST_bench=" + host.String(), "MC_UPDATE=off"},
		"mc", "--quiet", "rm", "--recursive", "--force", "bench/"+bucketName+"/"+doomedFolder)
}

func s5cmdRemove(ctx context.Context, b *bench) (sample, error) {
	a := b.minio.access()
	return b.tool(ctx, []string{
		"AWS_ACCESS_KEY_ID=" + a.accessKey, "AWS_SECRET_ACCESS_KEY=" + a.secretKey,
		"AWS_REGION=" + devstack.Region, "AWS_EC2_METADATA_DISABLED=true",
	}, "s5cmd", "--endpoint-url", a.endpoint, "--log", "error", "rm", "s3://"+bucketName+"/"+doomedFolder+"*")
}
