package events

const (
	maxKeyBytes         = 1024
	maxKeySegments      = 64
	maxIDBytes          = 256
	maxMultipartIDBytes = 1024
	maxBucketBytes      = 255
	maxReasonBytes      = 4096
	maxDurationBytes    = 64
	maxTimeBytes        = 64
	maxArtifacts        = 10_000
	// maxSize is where a JSON number stops being exact in many languages.
	maxSize = 1 << 53
	// maxYear leaves room to add any duration and still have a four-digit year.
	maxYear = 9000
	// maxFields bounds the work spent on one JSON object.
	maxFields = 1000

	maxUnknownNames     = 16
	maxUnknownNameBytes = 64
	maxQuotedBytes      = 96
)
