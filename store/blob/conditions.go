package blob

import (
	"bytes"
	"crypto/md5" //nolint:gosec // S3 requires Content-MD5 on a batch delete
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"
)

// minio-go has no conditional deletes, so the transport adds the conditions to
// the request that minio-go built, and signs it again.

// bareETag is the one spelling of an ETag: without quotes, and without the mark
// of a weak one, which a compressing proxy adds to the header.
func bareETag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) }

// condition is the ETag to send with a target, if any.
func (s *S3) condition(t Target) string {
	if t.VersionID != "" || s.unconditional.Load() {
		return ""
	}
	return bareETag(t.ETag)
}

// amended is a signed copy of req, after a change.
func (s *S3) amended(req *http.Request, change func(*http.Request) error) (*http.Request, error) {
	req = req.Clone(req.Context())
	if err := change(req); err != nil {
		return nil, err
	}
	keys := s.keys.current.Load()
	if keys == nil {
		return nil, errNoCredentials
	}
	// The credentials may have been renewed since minio-go signed.
	req.Header.Del("X-Amz-Security-Token")
	sign := signer.SignV4
	if s3utils.IsAmazonOutpostsEndpoint(*s.client.EndpointURL()) {
		sign = signer.SignV4Outposts
	}
	return sign(*req, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, s.region), nil
}

// addETags puts each target's ETag at the end of its <Object>. Keys are escaped,
// so none can hold the closing tag.
func addETags(req *http.Request, batch []*deletion) error {
	const closing, roomForETag = "</Object>", 64
	plain := make([]byte, req.ContentLength)
	if _, err := io.ReadFull(req.Body, plain); err != nil {
		return err
	}
	parts := bytes.Split(plain, []byte(closing))
	if len(parts) != len(batch)+1 {
		return errors.New("the request does not name each key of the batch")
	}
	body := bytes.NewBuffer(make([]byte, 0, len(plain)+roomForETag*len(batch)))
	for i, d := range batch {
		body.Write(parts[i])
		if d.ETag != "" {
			body.WriteString("<ETag>")
			xml.Escape(body, []byte(d.ETag))
			body.WriteString("</ETag>")
		}
		body.WriteString(closing)
	}
	body.Write(parts[len(batch)])

	md5Sum := md5.Sum(body.Bytes()) //nolint:gosec // a checksum, not a secret
	shaSum := sha256.Sum256(body.Bytes())
	req.Header.Set("Content-Md5", base64.StdEncoding.EncodeToString(md5Sum[:]))
	req.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(shaSum[:]))
	req.ContentLength = int64(body.Len())
	req.Body = io.NopCloser(body)
	return nil
}

// conflict reports the answers that storage gives to a condition that failed.
func (e *Error) conflict() bool {
	return e.Status == http.StatusPreconditionFailed || e.Status == http.StatusConflict ||
		e.Code == "PreconditionFailed" || e.Code == "ConditionalRequestConflict"
}

// orChanged makes a conflict match ErrChanged, if the delete had a condition.
func (e *Error) orChanged(conditional bool) *Error {
	if conditional && e.conflict() {
		e.kind = ErrChanged
	}
	return e
}

// refusesForm reports that storage did not understand a request, and so did nothing.
func refusesForm(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && !e.Unanswered && (errors.Is(e, ErrUnsupported) || e.Code == "MalformedXML")
}
