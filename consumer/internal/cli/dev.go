package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reaper/reaper/consumer"
	"github.com/reaper/reaper/consumer/internal/demo"
	"github.com/reaper/reaper/events"
)

func (a *app) devCommand() *cobra.Command {
	var dir string
	var ports demo.Ports
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run the service on a private Postgres, NATS and S3",
		Long: `Run the service on a private stack that listens on loopback and keeps its data between runs.
Settings apply as for "reaper run", except that every connection goes to this stack.
It needs the Postgres programs.`,
		Example: "  reaper dev\n  reaper dev --nats-port 4222 --s3-port 9000 --retention.grace 1m",
		Args:    cobra.NoArgs,
		RunE:    a.configured(0, func(ctx context.Context, _ []string) error { return a.dev(ctx, dir, ports) }),
	}
	cmd.Flags().StringVar(&dir, "dir", ".reaper", "keep the data in this `directory`")
	cmd.Flags().Uint16Var(&ports.Postgres, "postgres-port", 0, "`port` of Postgres (default any free one)")
	cmd.Flags().Uint16Var(&ports.NATS, "nats-port", 0, "`port` of NATS (default any free one)")
	cmd.Flags().Uint16Var(&ports.S3, "s3-port", 0, "`port` of S3 (default any free one)")
	return cmd
}

// devStack says how to reach a running stack. The database's URL has a password, so it is only in the file.
type devStack struct {
	Config string `json:"config"`
	NATS   string `json:"nats"`
	S3     string `json:"s3"`
	HTTP   string `json:"http"`
}

func (a *app) dev(ctx context.Context, dir string, ports demo.Ports) error {
	// The name is unlike a user's own reaper.yaml, which --dir . would overwrite.
	saved, err := filepath.Abs(filepath.Join(dir, "dev-stack.yaml"))
	if err != nil {
		return err
	}
	listener, err := a.listen()
	if err != nil {
		return err
	}
	defer listener.Close()
	stack, err := demo.StartStack(ctx, dir, ports, a.cfg)
	if err != nil {
		return err
	}
	defer stack.Stop()
	a.cfg = stack.Config
	a.cfg.HTTP.Listen = listener.Addr().String()
	if err := a.cfg.Save(saved); err != nil {
		return err
	}
	service, err := consumer.New(a.cfg, a.log)
	if err != nil {
		return misuse(err)
	}

	info := devStack{saved, a.cfg.NATS.URL, a.cfg.S3.Endpoint, "http://" + dialAddress(a.cfg.HTTP.Listen)}
	steps, err := a.firstSteps(saved)
	if err != nil {
		return err
	}
	err = report(a, info, func(w io.Writer) {
		fmt.Fprintf(w, "Console\t%s/\n", info.HTTP)
		fmt.Fprintf(w, "NATS\t%s\nS3\t%s (any keys)\nReady\t%s/readyz\n", info.NATS, info.S3, info.HTTP)
		fmt.Fprintf(w, "Postgres\tdatabase.url in %s\n\nIn another terminal, store an object and delete it:\n\n",
			escape(saved))
		for _, step := range steps {
			fmt.Fprintf(w, "  %s\n", escape(step))
		}
		fmt.Fprintln(w, "\nCtrl-C stops the stack and keeps its data.")
	})
	if err != nil {
		return err
	}
	return a.serve(ctx, service, listener)
}

// firstSteps returns shell commands that store an object, delete it, and look for it.
func (a *app) firstSteps(configFile string) ([]string, error) {
	bucket := a.cfg.Layout()[0]
	key := bucket.Folder("t1") + "hello.txt"
	event, err := json.Marshal(events.FileDeleted{
		Meta: events.Meta{TenantID: "t1"}, FileID: "hello", Bucket: bucket.Name, Key: key,
		Grace: new(events.Duration(5 * time.Second)),
	})
	if err != nil {
		return nil, err
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	object := shellQuote(a.cfg.S3.Endpoint + (&url.URL{Path: "/" + bucket.Name + "/" + key}).EscapedPath())
	return []string{
		"curl -X PUT -H 'Content-Type: text/plain' -d hello " + object,
		fmt.Sprintf("echo %s | %s publish file.deleted --config %s", shellQuote(string(event)), shellQuote(program),
			shellQuote(configFile)),
		"sleep 7; curl -I " + object,
	}, nil
}

var shellSafe = regexp.MustCompile(`^[\w./:-]+$`)

func shellQuote(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
