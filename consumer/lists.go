package consumer

import "github.com/reaper/reaper/consumer/internal/operator"

type (
	// Page is a part of a list of cleanups, with the list's totals.
	Page = operator.Page
	// Report says how the deletions of a period stand now.
	Report = operator.Report
)
