// Command chaos runs three Reaper processes under a random workload and random
// faults, all on loopback, and then holds the promises against what storage saw.
// It is the service's own. The checker shares no logic with what it checks: the
// run calls the service's code only to pause and resume a tenant.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const (
	maxFaults  = 10_000
	maxTellers = 100
)

func main() {
	o := options{steps: 40}
	flag.Uint64Var(&o.seed, "seed", 1, "seed of the workload and of the faults")
	flag.IntVar(&o.faults, "faults", 100, fmt.Sprintf("how many faults must strike, up to %d", maxFaults))
	flag.DurationVar(&o.drain, "drain", 3*time.Minute, "how long Reaper may take to finish after the last fault")
	flag.IntVar(&o.tellers, "stories", 24,
		fmt.Sprintf("how many stories the model tells at once, up to %d", maxTellers))
	flag.BoolVar(&o.upgrade, "upgrade", false, "start with the first release, and upgrade after a fifth of the faults")
	flag.BoolVar(&o.pgBouncer, "pgbouncer", false, "put two of the three processes behind PgBouncer")
	flag.BoolVar(&o.everyBehaviour, "every-behaviour", false, "fail unless even the model's rare behaviours occur")
	name := flag.String("plant", "",
		fmt.Sprintf("build Reaper with a bug, and expect the checker to catch it: one of %v", plantNames()))
	flag.Parse()

	var known bool
	if o.plant, known = plants[*name]; !known && *name != "" {
		exit(2, fmt.Errorf("-plant %q is unknown; give one of %v", *name, plantNames()))
	}
	if o.faults < 1 || o.faults > maxFaults || o.drain <= 0 || flag.NArg() > 0 {
		exit(2, fmt.Errorf("give -faults from 1 to %d, a -drain above zero, and nothing but flags", maxFaults))
	}
	if o.tellers < 1 || o.tellers > maxTellers {
		exit(2, fmt.Errorf("give -stories from 1 to %d", maxTellers))
	}
	if err := play(o); err != nil {
		exit(1, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "chaos:", err)
	os.Exit(code)
}

// play keeps the run's logs and data unless the outcome is the expected one.
func play(o options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "reaper-chaos-")
	if err != nil {
		return err
	}
	r, err := run(ctx, dir, o)
	if r != nil {
		fmt.Print(r)
	}
	if err == nil {
		err = verdict(r.violations, o.plant)
	}
	if err != nil {
		return fmt.Errorf("%w; the logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

func verdict(found []violation, p *plant) error {
	switch {
	case p == nil && len(found) > 0:
		return errors.New("a check failed")
	case p == nil:
		fmt.Println("Every promise held.")
	case slices.ContainsFunc(found, func(v violation) bool { return p.shows(v.check) }):
		fmt.Println("The checker caught the planted bug.")
	default:
		return fmt.Errorf("none of the checks %v caught the planted bug; a bug that needs a race may need more -faults",
			p.caughtBy)
	}
	return nil
}
