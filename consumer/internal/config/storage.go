package config

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"strings"
)

// BucketS3 is a bucket's own way to its store. A field that ends in Env names the variable that holds
// the value of the field before it.
type BucketS3 struct {
	Endpoint        string `key:"endpoint"`
	Region          string `key:"region"`
	AccessKey       string `key:"access_key"`
	AccessKeyEnv    string `key:"access_key_env"`
	SecretKey       string `key:"secret_key"`
	SecretKeyEnv    string `key:"secret_key_env"`
	SessionToken    string `key:"session_token"`
	SessionTokenEnv string `key:"session_token_env"`
	// AWSChain asks the AWS credential chain in place of keys.
	AWSChain bool `key:"aws_chain"`
}

func (s BucketS3) hasKeys() bool { return s.AccessKey != "" || s.AccessKeyEnv != "" }

// S3Of says how to reach a bucket, and reads the variables that it names. Credentials come whole from
// one place, and those of the top level go to its endpoint alone.
func (c Config) S3Of(b Bucket) (S3, error) {
	own, s := b.S3, c.S3
	if own.Endpoint != "" {
		s = S3{Endpoint: own.Endpoint}
	}
	s.Region = cmp.Or(own.Region, s.Region)
	switch {
	case own.AWSChain:
		return S3{Endpoint: s.Endpoint, Region: s.Region}, nil
	case own.hasKeys():
		var accessErr, secretErr, tokenErr error
		s.AccessKey, accessErr = valueOrVariable("s3.access_key_env", own.AccessKey, own.AccessKeyEnv)
		s.SecretKey, secretErr = valueOrVariable("s3.secret_key_env", own.SecretKey, own.SecretKeyEnv)
		s.SessionToken, tokenErr = valueOrVariable("s3.session_token_env", own.SessionToken, own.SessionTokenEnv)
		return s, errors.Join(accessErr, secretErr, tokenErr)
	case own.Endpoint != "":
		return S3{}, errors.New("s3.endpoint " + needsCredentials)
	}
	return s, nil
}

const needsCredentials = "of a bucket inherits no credentials; give it access_key_env and secret_key_env, " +
	"or aws_chain: true to send it those of the AWS credential chain"

// valueOrVariable leaves the variable's name out of its error, since the secret is easily given in its place.
func valueOrVariable(key, value, variable string) (string, error) {
	if variable == "" {
		return value, nil
	}
	value = strings.TrimSpace(os.Getenv(variable))
	if value == "" {
		return "", errors.New(key + " names a variable that is empty or not set")
	}
	return value, nil
}

// SoftDeletes reports whether the provider may keep what is deleted from a bucket, where no listing shows it.
// Google Cloud Storage does unless that was turned off, and its S3 API does not tell.
func (c Config) SoftDeletes(b Bucket) bool {
	return b.SoftDelete == On || b.SoftDelete == Auto && c.onGoogle(b)
}

func (c Config) onGoogle(b Bucket) bool {
	u, err := url.Parse(cmp.Or(b.S3.Endpoint, c.S3.Endpoint))
	if err != nil || b.Provider == "infrai" {
		return false
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return strings.HasSuffix(host, ".googleapis.com")
}

func (l *loader) validateS3(s S3) {
	l.s3Endpoint("s3.endpoint", s.Endpoint)
	l.s3Region("s3.region", s.Region)
	l.check("s3.access_key", s.AccessKey == "" || s.SecretKey != "", "needs s3.secret_key")
	l.check("s3.secret_key", s.SecretKey == "" || s.AccessKey != "", "needs s3.access_key")
	l.check("s3.session_token", s.SessionToken == "" || s.AccessKey != "", "needs s3.access_key and s3.secret_key")
}

func (l *loader) s3Endpoint(key, text string) {
	u, ok := parseURL(text, "http", "https")
	l.check(key, ok && u.Host != "" && u.User == nil && strings.Trim(u.Path, "/") == "" && u.RawQuery == "",
		"must be a URL such as https://host:9000, with no bucket, path or credentials")
}

func (l *loader) s3Region(key, region string) {
	l.check(key, headerSafe.MatchString(region), "must be one word, such as eu-west-1 or auto")
}

// validateStore checks what a bucket says of its store.
func (l *loader) validateStore(at string, b Bucket) {
	l.check(at+".versions", !l.cfg.onGoogle(b) || b.Versions != "erase" && b.Versions != "on_request",
		"must be keep on Google Cloud Storage, where Reaper cannot list versions and so could not erase them; "+
			"expire them with a lifecycle rule")
	s := b.S3
	if s == (BucketS3{}) {
		return
	}
	at += ".s3"
	l.check(at, b.Provider != "infrai", "is for the provider s3, not infrai; remove it")
	if s.Endpoint != "" {
		l.s3Endpoint(at+".endpoint", s.Endpoint)
		l.check(at+".endpoint", s.hasKeys() || s.AWSChain, "the endpoint "+needsCredentials)
	}
	l.s3Region(at+".region", s.Region)
	hasSecret := l.valueOrVariable(at, "secret_key", s.SecretKey, s.SecretKeyEnv)
	hasToken := l.valueOrVariable(at, "session_token", s.SessionToken, s.SessionTokenEnv)
	hasAccess := l.valueOrVariable(at, "access_key", s.AccessKey, s.AccessKeyEnv)
	l.check(at, hasAccess == hasSecret, "needs both an access key and a secret key, as access_key_env and secret_key_env")
	l.check(at, !hasToken || hasAccess, "has a session token, which needs the bucket's own access key and secret key")
	l.check(at+".aws_chain", !s.AWSChain || !hasAccess, "cannot be used with keys; keep one")
}

// valueOrVariable reports whether a credential is given in either of its two ways.
func (l *loader) valueOrVariable(at, name, value, variable string) bool {
	l.check(join(at, name), value == "" || variable == "", "cannot be used with "+name+"_env; keep one")
	return value != "" || variable != ""
}

func (l *loader) validateS3Variables(at string, s BucketS3) {
	l.secretVariable(at+".access_key_env", s.AccessKeyEnv)
	l.secretVariable(at+".secret_key_env", s.SecretKeyEnv)
	l.secretVariable(at+".session_token_env", s.SessionTokenEnv)
}
