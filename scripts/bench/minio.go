package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/reaper/reaper/consumer/devstack"
)

// MinIO keeps a small object whole in this one file, which does not hold its key.
const objectFile = "xl.meta"

// minioBucket is a bucket in a real MinIO.
type minioBucket struct {
	server   *devstack.S3
	folder   string
	client   *minio.Client
	template []byte
}

func (m *minioBucket) access() access {
	return access{m.server.Endpoint, m.server.AccessKey, m.server.SecretKey}
}

func (a access) client() (*minio.Client, error) {
	// With the default pool, a peer with many workers would keep reconnecting.
	pool, err := minio.DefaultTransport(false)
	if err != nil {
		return nil, err
	}
	pool.MaxIdleConnsPerHost = max(riverWorkers, bareReads)
	return minio.New(strings.TrimPrefix(a.endpoint, "http://"), &minio.Options{
		Creds: credentials.NewStaticV4(a.accessKey, a.secretKey, ""), Region: devstack.Region, Transport: pool,
	})
}

func (m *minioBucket) create(ctx context.Context) error {
	if err := m.server.CreateBucket(ctx, bucketName); err != nil {
		return err
	}
	var err error
	if m.client, err = m.access().client(); err != nil {
		return err
	}
	content := make([]byte, objectSize)
	rand.Read(content)
	for _, key := range bystanders {
		if _, err := m.client.PutObject(ctx, bucketName, key, bytes.NewReader(content), objectSize, minio.PutObjectOptions{}); err != nil {
			return fmt.Errorf("store %q: %w", key, err)
		}
	}
	// An object written in the same second as its deletion costs Reaper a listing, which real files do not.
	time.Sleep(1100 * time.Millisecond)
	m.template, err = os.ReadFile(filepath.Join(m.folder, bystanders[0], objectFile))
	return err
}

// fill copies one uploaded object inside MinIO's data folder, which is many
// times faster than uploading. Links would be faster still, but also cheaper to
// delete. A listing and a read prove that MinIO takes the copies for objects.
func (m *minioBucket) fill(ctx context.Context, keys []string) error {
	if err := m.emptyTrash(); err != nil {
		return err
	}
	var writers errgroup.Group
	writers.SetLimit(4)
	for chunk := range slices.Chunk(keys, 500) {
		writers.Go(func() error {
			for _, key := range chunk {
				dir := filepath.Join(m.folder, key)
				if err := os.MkdirAll(dir, 0o755); err != nil {
					return err
				}
				if err := os.WriteFile(filepath.Join(dir, objectFile), m.template, 0o644); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	if err := writers.Wait(); err != nil {
		return fmt.Errorf("seed MinIO: %w", err)
	}
	object, err := m.client.GetObject(ctx, bucketName, keys[0], minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	if n, err := object.ReadAt(make([]byte, objectSize), 0); n != objectSize {
		return fmt.Errorf("read the seeded object %q: %w", keys[0], err)
	}
	return expect(ctx, m, keys)
}

func (m *minioBucket) list(ctx context.Context) ([]string, error) {
	var keys []string
	for object := range m.client.ListObjectsIter(ctx, bucketName, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			return nil, fmt.Errorf("list the bucket: %w", object.Err)
		}
		keys = append(keys, object.Key)
	}
	slices.Sort(keys)
	return keys, ctx.Err()
}

// emptyTrash removes what earlier sides deleted. MinIO would do so every few
// minutes, at the cost of whichever side was then being timed.
func (m *minioBucket) emptyTrash() error {
	trash := filepath.Join(filepath.Dir(m.folder), ".minio.sys", "tmp", ".trash")
	entries, err := os.ReadDir(trash)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(trash, entry.Name())))
	}
	return err
}
