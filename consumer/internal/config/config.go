// Package config reads the service's settings from flags, variables and a YAML file, and checks them.
//
// It is the service's own, not an API for other programs. Of the project it may import only events,
// source and tables.
package config

import (
	"strconv"
	"time"

	"github.com/reaper/reaper/events"
	"github.com/reaper/reaper/internal/tables"
)

const day = 24 * time.Hour

// Config holds every setting. A scalar field's tags give it its YAML key, its variable and its flag,
// so a new setting is one line here, and one in Default unless its zero value will do.
type Config struct {
	NATS      NATS      `key:"nats"`
	Database  Database  `key:"database"`
	S3        S3        `key:"s3"`
	Infrai    Infrai    `key:"infrai"`
	HTTP      HTTP      `key:"http"`
	Retention Retention `key:"retention"`
	Purge     Purge     `key:"purge"`
	Log       Log       `key:"log"`
	Sources   []Source  `key:"sources"`
	Buckets   []Bucket  `key:"buckets" help:"bucket names, separated by commas"`
}

// NATS says how to reach JetStream, and how to set up the streams that Reaper creates.
type NATS struct {
	URL           string        `key:"url" help:"NATS servers, separated by commas"`
	SubjectPrefix string        `key:"subject_prefix" help:"put before every subject"`
	Deployment    string        `key:"deployment" help:"name that sets this deployment's streams apart from others in the account"`
	Domain        string        `key:"domain" help:"JetStream domain"`
	EmbeddedDir   string        `key:"embedded_dir" help:"folder in which run hosts JetStream itself"`
	Replicas      int           `key:"replicas" help:"replicas of the streams that Reaper creates"`
	MaxAge        time.Duration `key:"max_age" help:"how long those streams keep a message"`
	MaxBytes      Bytes         `key:"max_bytes" help:"largest size of each of those streams, such as 10GiB; 0 is no limit"`
	Creds         string        `key:"creds" help:"path of a NATS credentials file"`
	User          string        `key:"user" help:"NATS user name"`
	Password      string        `key:"password" help:"that user's password"`
	Token         string        `key:"token" help:"NATS token"`
	TLS           TLS           `key:"tls"`
}

// TLS names PEM files.
type TLS struct {
	CA   string `key:"ca" help:"path of the CA certificate to trust"`
	Cert string `key:"cert" help:"path of the client certificate"`
	Key  string `key:"key" help:"path of the client certificate's key"`
}

// Database says how to reach Postgres.
type Database struct {
	URL               string        `key:"url" help:"Postgres URL"`
	ReferencesURL     string        `key:"references_url" help:"Postgres URL for reference queries, if another"`
	ReferencesTimeout time.Duration `key:"references_timeout" help:"time limit of one reference query"`
}

// S3 says how to reach object storage. Without keys, the usual AWS chain supplies them.
type S3 struct {
	Endpoint     string `key:"endpoint" help:"storage URL, with http:// or https://"`
	Region       string `key:"region" help:"storage region; empty takes it from an AWS endpoint, or else is us-east-1"`
	AccessKey    string `key:"access_key" help:"access key; empty uses the AWS credential chain"`
	SecretKey    string `key:"secret_key" help:"secret key"`
	SessionToken string `key:"session_token" help:"token of temporary credentials"`
}

// Infrai says how to reach the buckets whose provider is infrai.
type Infrai struct {
	Endpoint string `key:"endpoint" help:"URL of Infrai's storage API"`
	APIKey   string `key:"api_key" help:"Infrai API key"`
}

// HTTP says where the service answers health checks, and who may see its console.
type HTTP struct {
	Listen string `key:"listen" help:"address of the console, /healthz, /readyz and /metrics"`
	Token  string `key:"token" help:"secret that opens the console; without it, the console is for loopback only"`
}

// Retention says how long bytes and records are kept.
type Retention struct {
	Grace           time.Duration `key:"grace" help:"time to restore a file whose event states none"`
	MinGrace        time.Duration `key:"min_grace" help:"least grace, whatever an event states"`
	UploadSafety    time.Duration `key:"upload_safety" help:"wait before an abandoned upload is cleaned"`
	TranscodeSafety time.Duration `key:"transcode_safety" help:"wait before a failed transcode is cleaned"`
	OrphanAge       time.Duration `key:"orphan_age" help:"least age of an orphan"`
	AllowShort      bool          `key:"allow_short" help:"allow safety windows under 1h and an orphan age under 24h"`
	Backup          time.Duration `key:"backup" help:"keep bytes this long past the deadline, for backups"`
	SnapshotMaxAge  time.Duration `key:"snapshot_max_age" help:"wait while the newest snapshot is older; 0s is no check"`
	History         time.Duration `key:"history" help:"how long audit rows and finished records are kept; 0s is for ever"`
}

// Purge says how fast bytes are deleted.
type Purge struct {
	Enabled             bool          `key:"enabled" help:"delete bytes; false only records deletions"`
	Lease               time.Duration `key:"lease" help:"how long a dead process can delay its work"`
	Concurrency         int           `key:"concurrency" help:"storage requests in flight to each bucket, in one process; 0 adapts"`
	MaxObjectsPerSecond int           `key:"max_objects_per_second" help:"limit on deletes by all processes together; 0 is none"`
	MaxFilesPerHour     int           `key:"max_files_per_hour" help:"files purged in any hour without approval; 0 is no limit"`
	MaxPrefixObjects    int           `key:"max_prefix_objects" help:"largest prefix purged without approval"`
}

// Log says what is written to standard error.
type Log struct {
	Level  string `key:"level" help:"debug, info, warn or error"`
	Format string `key:"format" help:"json, text, or auto for text on a terminal"`
}

// Bucket is one bucket that Reaper may delete from.
type Bucket struct {
	Name       string   `key:"name"`
	Provider   string   `key:"provider"`
	Namespace  string   `key:"namespace"`
	UniqueKeys bool     `key:"unique_keys"`
	AnyPrefix  bool     `key:"any_prefix"`
	Versions   string   `key:"versions"`
	References []string `key:"references"`
	S3         BucketS3 `key:"s3"`
	SoftDelete Switch   `key:"soft_delete"`
	CDN        CDN      `key:"cdn"`
	Sweep      Sweep    `key:"sweep"`

	Tables []tables.Table `key:"tables"`

	Unconditional Negated `key:"conditional_deletes"`
}

// Bytes is a size, written as a number or with a unit.
type Bytes int64

// Switch is a boolean whose default depends on other settings.
type Switch string

// The positions of a Switch.
const (
	Auto Switch = ""
	On   Switch = "true"
	Off  Switch = "false"
)

// Negated holds the opposite of what its key says, so that a setting that is on by default is on in a zero value.
type Negated bool

// String is the value as it is written under the key.
func (n Negated) String() string { return strconv.FormatBool(!bool(n)) }

// Default returns the settings that apply where nothing else is given. It has no database and no bucket.
func Default() Config {
	return Config{
		NATS:     NATS{URL: "nats://127.0.0.1:4222", Replicas: 1, MaxAge: 35 * day},
		Database: Database{ReferencesTimeout: 5 * time.Second},
		S3:       S3{Endpoint: "https://s3.amazonaws.com"},
		Infrai:   Infrai{Endpoint: "https://api.infrai.cc/v1/storage"},
		HTTP:     HTTP{Listen: "127.0.0.1:8080"},
		Retention: Retention{
			Grace:           7 * day,
			UploadSafety:    2 * time.Hour,
			TranscodeSafety: 2 * time.Hour,
			OrphanAge:       72 * time.Hour,
			History:         400 * day,
		},
		Purge: Purge{Enabled: true, Lease: time.Minute, MaxPrefixObjects: 100_000},
		Log:   Log{Level: "info", Format: "auto"},
	}
}

// DefaultBucket returns a bucket with default settings.
func DefaultBucket(name string) Bucket {
	return Bucket{Name: name, Provider: "s3", Namespace: "{tenant}/", Versions: "keep", Sweep: Sweep{MaxShare: DefaultMaxShare}}
}

// Layout returns what the rules for keys and prefixes need to know of the buckets.
func (c Config) Layout() events.Layout {
	layout := make(events.Layout, len(c.Buckets))
	for i, b := range c.Buckets {
		layout[i] = events.Bucket{Name: b.Name, Namespace: b.Namespace, AnyPrefix: b.AnyPrefix}
	}
	return layout
}
