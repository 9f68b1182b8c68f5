package config

import (
	"strings"
	"testing"
)

func TestCredentialsComeWholeFromOnePlace(t *testing.T) {
	t.Setenv("OWN_KEY", "own\r\n")
	t.Setenv("OWN_SECRET", " own-secret\n")
	t.Setenv("OWN_TOKEN", "own-token")
	t.Setenv("OWN_EMPTY", "")
	c := Config{S3: S3{"https://top", "top-region", "top", "top-secret", "top-token"}}
	for own, want := range map[BucketS3]S3{
		{}:                    c.S3,
		{Region: "eu-west-1"}: {"https://top", "eu-west-1", "top", "top-secret", "top-token"},
		{AWSChain: true}:      {Endpoint: "https://top", Region: "top-region"},
		{AccessKeyEnv: "OWN_KEY", SecretKeyEnv: "OWN_SECRET"}: {"https://top", "top-region", "own", "own-secret", ""},
		{Endpoint: "https://own", AWSChain: true}:             {Endpoint: "https://own"},
		{Endpoint: "https://own", AccessKey: "a", SecretKey: "b", SessionTokenEnv: "OWN_TOKEN"}: {
			"https://own", "", "a", "b", "own-token"},
	} {
		if got, err := c.S3Of(Bucket{S3: own}); err != nil || got != want {
			t.Errorf("%+v gives %+v, %v; want %+v", own, got, err, want)
		}
	}
	// Either would otherwise fall through to the AWS chain.
	for _, own := range []BucketS3{{Endpoint: "https://own"}, {AccessKeyEnv: "OWN_EMPTY", SecretKeyEnv: "OWN_EMPTY"}} {
		if got, err := c.S3Of(Bucket{S3: own}); err == nil {
			t.Errorf("%+v gives %+v", own, got)
		}
	}
}

func TestRefusedStores(t *testing.T) {
	t.Parallel()
	const (
		google     = "s3: {endpoint: 'https://storage.googleapis.com', access_key: a, secret_key: hunter2}"
		cloudflare = "cdn: {provider: cloudflare, base_url: 'https://h/', zone_id: z, token: hunter2, cors_origins: "
	)
	for bucket, want := range map[string]string{
		"s3: {endpoint: 'https://h'}":                                 "inherits no credentials",
		"s3: {endpoint: 'https://u:hunter2@h', aws_chain: true}":      "buckets[0].s3.endpoint",
		"s3: {region: 'eu west'}":                                     "one word",
		"s3: {secret_key: hunter2}":                                   "needs both",
		"s3: {session_token: hunter2}":                                "has a session token",
		"s3: {access_key: a, secret_key: hunter2, secret_key_env: A}": "keep one",
		"s3: {access_key: a, secret_key: hunter2, aws_chain: true}":   "keep one",
		"s3: {access_key: a, secret_key_env: hunter2}":                "empty or not set",
		"s3: {access_key: a, secret_key_env: hunter2/+}":              "must name a variable",
		"s3: {secret_key:hunter2}":                                    "a colon and a space",
		"provider: infrai, s3: {region: auto}":                        "not infrai",
		"soft_delete: perhaps":                                        "neither true nor false",
		"versions: erase, " + google:                                  "must be keep on Google",
		"versions: on_request, soft_delete: false, " + google:         "must be keep on Google",
		cloudflare + "['*']}":                                         "cors_origins[0]",
		cloudflare + "['https://a/path']}":                            "cors_origins[0]",
		cloudflare + "[" + strings.Repeat("'https://a', ", 50) + "]}": "the limit is 49",
	} {
		_, _, err := input{yaml: "buckets: [{name: one, " + bucket + "}]", need: NeedBuckets}.load(t)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q and no secret", bucket, err, want)
		}
	}
}

func TestGoogleSoftDeletesUnlessTold(t *testing.T) {
	t.Parallel()
	for bucket, want := range map[string]bool{
		"versions: keep":   true,
		"soft_delete: off": false,
		"provider: infrai": false,
		"versions: erase, s3: {endpoint: 'https://h', aws_chain: true}":   false,
		"soft_delete: true, s3: {endpoint: 'https://h', aws_chain: true}": true,
	} {
		const google = "--s3.endpoint https://Storage.googleapis.com:443/"
		c, _, err := input{yaml: "buckets: [{name: one, " + bucket + "}]", flags: google}.load(t)
		if err != nil || c.SoftDeletes(c.Buckets[0]) != want {
			t.Errorf("%s: want %t; %v", bucket, want, err)
		}
	}
}
