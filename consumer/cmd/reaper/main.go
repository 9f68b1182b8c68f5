// Command reaper deletes the blobs that an application no longer needs.
// It is the service's own, and imports only the command line.
package main

import (
	"os"
	"runtime/debug"

	"github.com/reaper/reaper/consumer/internal/cli"
)

func main() {
	// The live heap is a few megabytes, so the default would collect all the time.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400)
	}
	// Near this soft limit the collector works harder, so that the garbage of large batches does not pile up.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(100 << 20)
	}
	os.Exit(cli.Main())
}
