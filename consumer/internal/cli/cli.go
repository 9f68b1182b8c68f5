// Package cli is the reaper command: one file for each command, listed in root.
//
// It is the service's own. It may import any layer, but holds no SQL and never calls storage.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/consumer/internal/stream"
)

// app is what every command shares.
type app struct {
	environ        []string
	stdin          io.Reader
	stdout, stderr io.Writer

	json bool
	// cfg and log are set before the action of a command built with configured.
	cfg config.Config
	log zerolog.Logger
}

// action is the body of a command.
type action func(ctx context.Context, args []string) error

// Main runs the process's command line and returns its exit code.
func Main() int {
	ctx, drain := context.WithCancel(context.Background())
	defer drain()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		drain()
		<-signals
		os.Exit(exitFailed)
	}()
	a := app{environ: os.Environ(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	return a.execute(ctx, os.Args[1:])
}

func (a *app) root() *cobra.Command {
	root := group("reaper", "Delete the blobs that an application no longer needs", settingsTopic())
	addTask(root, "Run the service",
		a.runCommand(),
		a.devCommand(),
		a.demoCommand(),
	)
	addTask(root, "Set up and check",
		a.discoverCommand(),
		a.watchCommand(),
		a.migrateCommand(),
		a.doctorCommand(),
		a.healthcheckCommand(),
	)
	addTask(root, "See what waits and what is gone",
		a.statusCommand(),
		a.listCommand(),
		a.reportCommand(),
		a.explainCommand(),
		a.auditCommand(),
	)
	addTask(root, "Delete",
		a.publishCommand(),
		a.purgeCommand(),
		a.sweepCommand(),
		a.approveCommand(),
	)
	addTask(root, "Keep and take back",
		a.restoreCommand(),
		a.undoCommand(),
		a.holdCommand(),
		a.snapshotCommand(),
		a.pauseCommand(),
		a.resumeCommand(),
	)
	addTask(root, "Repair",
		a.deadCommand(),
		a.replayCommand(),
		a.abandonCommand(),
	)
	root.AddCommand(a.versionCommand())
	root.Long = `Reaper reads deletion events from NATS JetStream, records them in Postgres, waits
out every reason to keep the bytes, and removes them from S3-compatible storage.

Every setting has a flag, a variable and a YAML key: see "reaper help settings".`
	root.Example = "  reaper demo\n  reaper run --config reaper.yaml"
	root.Version = buildInfo().Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	config.AddFlags(root.PersistentFlags())
	addCompletion(root)
	return root
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(a.stderr, "reaper:", escape(line))
	}
	if e, ok := errors.AsType[exitError](err); ok {
		return e.code
	}
	// Actions give their errors a code, so this one is about the command line itself.
	fmt.Fprintf(a.stderr, "See \"%s --help\".\n", cmd.CommandPath())
	return exitUsage
}

// plain makes a command's RunE of an action that reads no settings.
func plain(do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := do(cmd.Context(), args)
		if _, coded := errors.AsType[exitError](err); err == nil || coded {
			return err
		}
		if stream.IsConflict(err) {
			return misuse(err)
		}
		return exitError{err, exitFailed}
	}
}

// configured makes a command's RunE of an action that uses a.cfg and a.log.
func (a *app) configured(need config.Need, do action) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		cfg, warnings, err := config.Load(cmd.Flags(), a.environ, need)
		a.cfg, a.log = cfg, newLogger(a.stderr, cfg.Log)
		for _, warning := range warnings {
			a.log.Warn().Msg(warning)
		}
		if err != nil {
			return misuse(err)
		}
		return plain(do)(cmd, args)
	}
}

// group makes a command that only holds others. Cobra's own would exit 0 on a misspelt one.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:                        name,
		Short:                      short,
		Args:                       cobra.ArbitraryArgs,
		SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if meant := cmd.SuggestionsFor(args[0]); len(meant) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %s?", args[0], meant[0])
			}
			return fmt.Errorf("unknown command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// addTask adds commands that the help lists under one heading.
func addTask(root *cobra.Command, task string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: task, Title: task + ":"})
	for _, cmd := range commands {
		cmd.GroupID = task
	}
	root.AddCommand(commands...)
}

// flagError drops the value of a flag that was not understood, as it may be a secret.
func flagError(_ *cobra.Command, err error) error {
	message, _, _ := strings.Cut(err.Error(), "=")
	return errors.New(message)
}
