// Command bench times the reaper binary beside other ways to delete the same
// objects. scripts/bench.sh builds and runs it. It is the service's own, and a
// module apart so that the peers' dependencies stay out of the service. Of the
// project it imports only events and consumer/devstack. It reads /proc, so it
// needs Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

type options struct {
	files, runs int
	only        string
	dir         string
	reaper      string
	released    string
	settings    []string
	timeout     time.Duration
	verbose     bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.IntVar(&o.files, "files", 5000, "files in the workload, of 4 objects each")
	flag.IntVar(&o.runs, "runs", 3, "runs of each side; the median counts")
	flag.StringVar(&o.only, "only", "", "measures to take, separated by commas: "+measureNames())
	flag.StringVar(&o.dir, "dir", os.TempDir(), "where the servers keep their data while they run")
	flag.StringVar(&o.reaper, "reaper", "reaper", "the program to measure")
	flag.StringVar(&o.released, "released", "", "the released program, for the measure of that name")
	flag.DurationVar(&o.timeout, "timeout", 30*time.Minute, "time limit of one run of one side")
	flag.BoolVar(&o.verbose, "v", false, "print each process's CPU seconds, and Reaper's warnings")
	flag.Func("set", "a `setting=value` for every Reaper process, such as purge.concurrency=4; may be repeated", func(s string) error {
		o.settings = append(o.settings, "--"+s)
		return nil
	})
	flag.Parse()
	chosen, err := choose(o.only)
	if err == nil && (o.files < 1 || o.runs < 1 || flag.NArg() > 0) {
		err = errors.New("give flags only, with -files and -runs of at least 1; -h lists them")
	}
	if err != nil {
		log.Print("bench: ", err)
		os.Exit(2)
	}
	// Catching SIGPIPE lets the servers be removed when the output's reader has left.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err = run(ctx, o, chosen)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, o options, chosen []measure) (err error) {
	b := &bench{options: o}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.start(ctx); err != nil {
		return err
	}
	machine, err := b.describe(ctx)
	if err != nil {
		return err
	}
	// A side that several measures share is run once for all of them.
	var sides []*side
	for _, m := range chosen {
		for _, s := range m.sides {
			if !slices.Contains(sides, s) {
				sides = append(sides, s)
			}
		}
	}
	got := results{}
	for round := 1; round <= o.runs; round++ {
		for _, s := range sides {
			if s.untimed && round > 1 {
				continue
			}
			limited, cancel := context.WithTimeout(ctx, o.timeout)
			one, err := s.run(limited, b)
			cancel()
			if err != nil {
				return fmt.Errorf("%s, run %d: %w", s.name, round, err)
			}
			got[s] = append(got[s], one)
			log.Printf("run %d  %-32s %s", round, s.name, one.describe(o.verbose))
		}
		// Going back and forth spreads the machine's drift over the sides.
		slices.Reverse(sides)
	}
	return report(os.Stdout, o, chosen, got, machine)
}
