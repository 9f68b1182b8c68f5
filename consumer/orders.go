package consumer

import "github.com/reaper/reaper/consumer/internal/operator"

// What [Operator.Order] takes and returns.
type (
	// OrderOptions describe one restore, purge or abandon.
	OrderOptions = operator.OrderOptions
	// Counts is how many items had each outcome.
	Counts = operator.Counts
)
