package stacktest

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack"
)

// scripts/conformance.sh sets these, to run the same tests on other servers.
const (
	// postgresVariable is "pgbouncer" or "standby", and changes the URL that Database returns.
	postgresVariable = "REAPER_TEST_POSTGRES"
	// natsVariable names a nats-server program, which NATS then runs in place of the one that is linked in.
	natsVariable = "REAPER_TEST_NATS"
)

// standbyLag is longer than a test's purge takes, so that a read from the standby would be stale.
const standbyLag = 2 * time.Second

var (
	sharedPooler  shared[*devstack.PgBouncer]
	sharedStandby shared[*devstack.Postgres]
)

// reach returns the URL by which a test and its service reach a database.
func reach(t testing.TB, primary *devstack.Postgres, database string) string {
	t.Helper()
	switch setup := os.Getenv(postgresVariable); setup {
	case "":
		return primary.URL(database)
	case "pgbouncer":
		// The parameter is for the test's own connections. Reaper's have it whatever the URL says.
		return sharedPooler.get(t, primary.StartPgBouncer).URL(database) + "&binary_parameters=yes"
	case "standby":
		standby := sharedStandby.get(t, func(ctx context.Context, dir string) (*devstack.Postgres, error) {
			return primary.StartStandby(ctx, dir, standbyLag)
		})
		return standbyFirst(t, standby.URL(database), primary.URL(database))
	default:
		t.Fatalf(`%s is %q; it must be "pgbouncer", "standby" or empty`, postgresVariable, setup)
		return ""
	}
}

// standbyFirst waits until the standby has the database, and returns a URL that lists it before the primary.
func standbyFirst(t testing.TB, standbyURL, primaryURL string) string {
	t.Helper()
	standby, standbyErr := url.Parse(standbyURL)
	primary, primaryErr := url.Parse(primaryURL)
	db, openErr := sql.Open("postgres", standbyURL)
	if err := errors.Join(standbyErr, primaryErr, openErr); err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	Eventually(t, "the standby has the database", func() bool { return db.PingContext(t.Context()) == nil })
	// target_session_attrs is for the test's own connections. Reaper ignores it.
	primary.RawQuery += "&target_session_attrs=primary" +
		"&host=" + standby.Hostname() + "," + primary.Hostname() + "&port=" + standby.Port() + "," + primary.Port()
	primary.Host = ""
	return primary.String()
}

func startNATS(dir string, options []devstack.NATSOption) (*devstack.NATS, error) {
	program := os.Getenv(natsVariable)
	if program == "" {
		return devstack.StartNATS(dir, options...)
	}
	if len(options) > 0 {
		return nil, errors.New("this test sets server options, which the program in " + natsVariable + " cannot take")
	}
	return devstack.StartNATSProgram(program, dir)
}

// Standby returns a streaming replica of a test's own server, which applies each commit only after lag.
func Standby(t testing.TB, primary *devstack.Postgres, lag time.Duration) *devstack.Postgres {
	t.Helper()
	standby, err := primary.StartStandby(t.Context(), testDir(t), lag)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(standby.Crash)
	return standby
}
