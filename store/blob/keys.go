package blob

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxKeyBytes = 1024

// checkKey refuses what cannot be sent as itself. An empty key would address
// the bucket, and invalid UTF-8 would arrive as U+FFFD, which is another key.
func checkKey(op, bucket, key string) error {
	e := &Error{Op: op, Bucket: bucket, Key: key}
	switch {
	case key == "":
		e.Message = "the key is empty"
	case len(key) > maxKeyBytes:
		e.Key, e.Message = key[:64]+"...", "the key is longer than 1,024 bytes, so S3 cannot hold it"
	case !utf8.ValidString(key):
		e.Message = "the key is not valid UTF-8, so S3 cannot hold it"
	default:
		return nil
	}
	return e
}

// untidy reports whether a store that treats keys as paths could take this one
// for another: it has an empty or a dot segment, a backslash, or the suffix under
// which MinIO files a folder marker. A final slash counts: asked to delete
// "a/b/", SeaweedFS deletes "a/b".
func untidy(key string) bool {
	if strings.Contains(key, `\`) || strings.HasSuffix(key, "__XLDIR__") {
		return true
	}
	for segment := range strings.SplitSeq(key, "/") {
		segment = strings.TrimSpace(segment)
		if segment == "" || segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// batchable reports whether the key is sure to mean itself in an XML body.
func batchable(key string) bool {
	return !untidy(key) && strings.TrimSpace(key) == key && !strings.ContainsFunc(key, func(r rune) bool {
		return unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF
	})
}

// spelled reports whether a listing shows t under exactly its key. An untidy
// key is used only then: MinIO answers a request for "/a/b" with "a/b".
func (s *S3) spelled(ctx context.Context, op string, t Target) (bool, error) {
	if t.VersionID == "" {
		// A key sorts before every other that it is a prefix of.
		page, _, err := s.page(ctx, op, t.Key, "", 1)
		if impossibleName(err) {
			return false, s.Check(ctx)
		}
		if len(page) == 0 || page[0].Key != t.Key {
			return false, err
		}
		if folder, _, doubled := strings.Cut(t.Key, "//"); doubled {
			return s.listedBelow(ctx, op, folder+"/", t.Key)
		}
		return true, nil
	}
	for page, err := range s.versionPages(ctx, op, t.Key) {
		if impossibleName(err) {
			return false, s.Check(ctx)
		}
		if err != nil {
			return false, err
		}
		for _, o := range page {
			if o.Key != t.Key || o.VersionID == t.VersionID {
				return o.Key == t.Key, nil
			}
		}
	}
	return false, nil
}

// listedBelow looks for key without sending its spelling: asked for the prefix
// "a//b", SeaweedFS lists "a/b" under that name.
func (s *S3) listedBelow(ctx context.Context, op, folder, key string) (bool, error) {
	for after := ""; ; {
		page, more, err := s.page(ctx, op, folder, after, pageSize)
		if err != nil {
			return false, err
		}
		for _, o := range page {
			if o.Key >= key {
				return o.Key == key, nil
			}
		}
		if !more {
			return false, nil
		}
		after = page[len(page)-1].Key
	}
}

// impossibleName reports MinIO's answer that it can hold no such key.
func impossibleName(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && (e.Code == "XMinioInvalidObjectName" || e.Code == "XMinioInvalidResourceName")
}
