package cdn

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/time/rate"
)

const (
	cloudFrontEndpoint = "https://cloudfront.amazonaws.com"
	// The service is global, and its calls are signed for this region.
	cloudFrontRegion = "us-east-1"

	// An account may invalidate 150 paths, or one wildcard, each second. No call holds more.
	cloudFrontPathsPerSecond = 150
	// cloudFrontBusy is the wait for room, for which CloudFront sends no Retry-After.
	cloudFrontBusy = 30 * time.Second
)

// cloudFront is one distribution's cache.
type cloudFront struct {
	client
	base    folder
	address string
	keys    aws.CredentialsProvider
	// pace counts paths, and a wildcard as a second's worth.
	pace *rate.Limiter
}

func newCloudFront(c Config, base folder) (Purger, error) {
	endpoint, err := parseFolder("endpoint", cmp.Or(c.Endpoint, cloudFrontEndpoint))
	if err != nil {
		return nil, err
	}
	secretKey, err := secret("secret_key_env", c.SecretKey, c.SecretKeyEnv)
	if err != nil {
		return nil, err
	}
	if c.DistributionID == "" || (c.AccessKey == "") != (secretKey == "") {
		return nil, errors.New("cloudfront needs cdn.distribution_id, and both or neither of cdn.access_key and cdn.secret_key")
	}
	var keys aws.CredentialsProvider = credentials.NewStaticCredentialsProvider(c.AccessKey, secretKey, "")
	if c.AccessKey == "" {
		// A fixed mode keeps the SDK from asking the instance where it runs.
		chain, err := config.LoadDefaultConfig(context.Background(),
			config.WithDefaultRegion(cloudFrontRegion), config.WithDefaultsMode(aws.DefaultsModeStandard))
		if err != nil {
			return nil, fmt.Errorf("cloudfront has no cdn.access_key, and the AWS configuration cannot be read: %w", err)
		}
		keys = chain.Credentials
	}
	address := endpoint.String() + "2020-05-31/distribution/" + url.PathEscape(c.DistributionID) + "/invalidation"
	pace := rate.NewLimiter(cloudFrontPathsPerSecond, cloudFrontPathsPerSecond)
	return cloudFront{newClient("CloudFront", 1), base, address, keys, pace}, nil
}

func (cloudFront) Prefixes() bool { return true }

func (c cloudFront) Purge(ctx context.Context, id string, paths []Path) ([]Path, error) {
	return c.each(batches(paths, cloudFrontPathsPerSecond, 1), func(batch []Path) *Error {
		spelt := c.spell(batch)
		if !batch[0].Prefix {
			return c.invalidate(ctx, id, spelt, len(spelt))
		}
		for _, wildcard := range spelt {
			if failure := c.invalidate(ctx, id, []string{wildcard}, cloudFrontPathsPerSecond); failure != nil {
				return failure
			}
		}
		return nil
	})
}

func (c cloudFront) spell(batch []Path) (paths []string) {
	for _, p := range batch {
		for _, spelling := range spellings(p.Key) {
			// CloudFront goes by RFC 1738, and refuses the whole call for one bare ~.
			paths = append(paths, strings.ReplaceAll(c.base.path+spelling, "~", "%7E")+p.wildcard())
		}
	}
	return paths
}

type invalidationBatch struct {
	XMLName         xml.Name `xml:"http://cloudfront.amazonaws.com/doc/2020-05-31/ InvalidationBatch"`
	Quantity        int      `xml:"Paths>Quantity"`
	Paths           []string `xml:"Paths>Items>Path"`
	CallerReference string
}

// invalidation names a call by the id and its paths. CloudFront ignores a reference that it has
// seen with the same paths, and refuses one that it has seen with others.
func invalidation(id string, paths []string) invalidationBatch {
	reference := "reaper-" + digest(fmt.Appendf(nil, "%q %q", id, paths))
	return invalidationBatch{Quantity: len(paths), Paths: paths, CallerReference: reference}
}

// invalidate has its own copy of c, so the secrets that it notes are those of this call.
func (c cloudFront) invalidate(ctx context.Context, id string, paths []string, cost int) *Error {
	if err := c.pace.WaitN(ctx, cost); err != nil {
		return c.failure("had no room within its quota", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	keys, err := c.keys.Retrieve(ctx)
	if err != nil {
		return c.failure("has no cdn.access_key, and the AWS chain gave no credentials", err)
	}
	c.secrets = []string{keys.SecretAccessKey, keys.SessionToken}
	body, err := xml.Marshal(invalidation(id, paths))
	if err != nil {
		return c.failure("could not be asked", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.address, bytes.NewReader(body))
	if err != nil {
		return c.failure("could not be asked", err)
	}
	request.Header.Set("Content-Type", "application/xml")
	if err := v4.NewSigner().SignHTTP(ctx, keys, request, digest(body), "cloudfront", cloudFrontRegion, time.Now()); err != nil {
		return c.failure("could not be asked", err)
	}
	a, failure := c.do(request)
	if failure != nil {
		return failure
	}
	return c.verdict(a)
}

func (c cloudFront) verdict(a answer) *Error {
	var reply struct {
		ID      string `xml:"Id"`
		Code    string `xml:"Error>Code"`
		Message string `xml:"Error>Message"`
	}
	var detail, wayOut string
	switch err := xml.Unmarshal(a.body, &reply); {
	case err == nil && a.status/100 == 2 && reply.ID != "":
		return nil
	case reply.Code != "":
		detail = reply.Code + ": " + reply.Message
	case a.status/100 == 2:
		wayOut = "the answer names no invalidation, so check cdn.endpoint"
	}
	if a.status == http.StatusForbidden || a.status == http.StatusNotFound {
		wayOut = "check that the credentials may call cloudfront:CreateInvalidation on cdn.distribution_id"
	}
	failure := c.refusal(a, detail, wayOut)
	failure.local = reply.Code == "InvalidArgument" || reply.Code == "BatchTooLarge"
	if reply.Code == "TooManyInvalidationsInProgress" || reply.Code == "Throttling" {
		failure.RetryAfter = max(failure.RetryAfter, cloudFrontBusy)
	}
	return failure
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
