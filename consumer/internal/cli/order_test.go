package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/handlers"
)

func TestOrderUsage(t *testing.T) {
	t.Parallel()
	sh := shell{"REAPER_DATABASE_URL=postgres://127.0.0.1:1/none", "REAPER_BUCKETS=media",
		"REAPER_S3_ENDPOINT=http://127.0.0.1:1"}
	for command, want := range map[string]string{
		"restore":                                  "at least one",
		"purge --apply":                            "at least one",
		"purge --written-before 1h":                "at least one",
		"purge --tenant= --apply":                  "it is empty",
		"purge --file f":                           "give the tenant",
		"purge --tenant t1 --apply --dry-run":      "apply dry-run",
		"purge --reason rewritten":                 "--written-before",
		"purge --tenant t1 --written-before +1m":   "in the future",
		"restore --reason grease":                  "grace",
		"abandon --tenant t1":                      "--note",
		"abandon --reason hold --note n":           "storage_error or unregistered",
		"abandon --tenant t1 --note " + longerNote: "note",
	} {
		sh.run(t, "", command).expect(t, exitUsage, want)
	}
}

var longerNote = strings.Repeat("n", 5000)

// tenant publishes events and runs commands for one tenant of a running service.
type tenant struct {
	t  *testing.T
	sh shell
	id string
}

// publish takes each event's fields as in JSON, without the braces.
func (n tenant) publish(subject string, fields ...string) {
	n.t.Helper()
	var input strings.Builder
	for _, f := range fields {
		fmt.Fprintf(&input, `{"tenant_id":%q,%s}`, n.id, f)
	}
	n.sh.run(n.t, input.String(), "publish "+subject).expect(n.t, 0)
}

func (n tenant) awaitReasons(want string) {
	n.t.Helper()
	awaitValue(n.t, n.sh.database(n.t), want, `SELECT coalesce(string_agg(reason, ' ' ORDER BY reason), '')
		FROM reaper.cleanups WHERE tenant_id = '`+n.id+`'`)
}

// want checks a command's exit code, and its lines as "name outcome reason", in order of name.
func (n tenant) want(command string, code int, lines string) {
	n.t.Helper()
	o := n.sh.run(n.t, "", command+" --json --tenant "+n.id).expect(n.t, code)
	var got []string
	for line := range strings.Lines(o.stdout) {
		step := parse[handlers.OrderStep](n.t, line)
		got = append(got, strings.TrimSpace(fmt.Sprint(step.Name, " ", step.Outcome, " ", step.Reason)))
	}
	slices.Sort(got)
	if strings.Join(got, ", ") != lines {
		n.t.Fatalf("%s\n got: %s\nwant: %s", command, o.stdout, lines)
	}
}

func TestRestorePurgeAndAbandon(t *testing.T) {
	t.Parallel()
	sh, bucket, _ := services(t)
	gone := stacktest.Bucket(t)
	sh = append(sh, "REAPER_RETENTION_UPLOAD_SAFETY=0s", "REAPER_RETENTION_ALLOW_SHORT=true")
	bucket.Put("t1/a", "t1/b", "t1/c", "t1/old", "t2/a", "t2/b", "t2/held", "t3/a", "t4/a")

	// The first service has a bucket that the second lacks.
	both := append(slices.Clone(sh), "REAPER_BUCKETS="+bucket.Name+","+gone.Name)
	service := both.start(t, "run", "--purge.enabled=false")
	both.awaitReady(t, service)
	stuck := tenant{t, both, "t5"}
	stuck.publish("file.deleted", `"file_id":"lost","bucket":"`+gone.Name+`","key":"t5/a","grace":"0s"`,
		`"file_id":"bare","grace":"0s"`, `"file_id":"early"`)
	stuck.awaitReasons("grace paused unregistered")
	stuck.publish("file.deleted", `"file_id":"unseen"`)
	stuck.awaitReasons("grace grace paused unregistered")
	service.stop(t)
	sh.run(t, "", "restore --tenant t5 --file unseen --timeout 50ms").expect(t, exitFailed, "pending",
		"no service applied")
	sh.awaitReady(t, sh.start(t, "run"))

	t.Run("abandon", func(t *testing.T) {
		t.Parallel()
		n := tenant{t, sh, "t5"}
		n.awaitReasons("grace storage_error unregistered")
		n.want("abandon --note n --file early", exitRefused, "")
		// A cleanup has no reason for the moment in which it is tried again.
		stacktest.Eventually(t, "the cleanup is abandoned", func() bool {
			return strings.HasPrefix(sh.run(t, "", "abandon --note n --apply --bucket "+gone.Name).stdout, "abandoned")
		})
		n.want("abandon --note n", 0, "bare selected unregistered")
		n.want("abandon --note n --apply", 0, "bare abandoned")
		n.awaitReasons("grace")
	})
	t.Run("restore", func(t *testing.T) {
		t.Parallel()
		n := tenant{t, sh, "t1"}
		n.publish("file.created", `"file_id":"a","project_id":"p","key":"t1/a"`,
			`"file_id":"b","project_id":"p","key":"t1/b"`,
			`"file_id":"c","project_id":"p","key":"t1/c"`)
		n.publish("file.deleted", `"file_id":"a"`)
		n.publish("project.deleted", `"project_id":"p"`)
		n.publish("object.superseded", `"key":"t1/old","file_id":"a"`, `"key":"t1/old","file_id":"b"`)
		n.awaitReasons("grace grace grace grace grace")
		n.want("restore --key t1/old", 0, bucket.Name+"/t1/old restored")
		awaitValue(t, sh.database(t), "2", `SELECT count(*) FROM reaper.audit WHERE action = 'object.restored'`)
		n.want("restore --file b", exitRefused, "b still_deleted")
		n.want("purge --file c", 0, "c purged")
		n.want("restore --file c", exitRefused, "c too_late")
		n.want("restore --project p", exitRefused, "a selected, b selected, c too_late, p selected")
		n.awaitReasons("grace grace grace")
		n.want("restore --project p --apply", exitRefused, "a restored, b restored, c too_late, p restored")
		n.awaitReasons("")
		n.want("restore --file a", exitRefused, "")
	})
	t.Run("purge", func(t *testing.T) {
		t.Parallel()
		n := tenant{t, sh, "t2"}
		n.publish("hold.placed", `"hold_id":"h","file_id":"held"`)
		n.publish("file.created", `"file_id":"b","project_id":"p","key":"t2/b"`)
		n.publish("project.deleted", `"project_id":"p"`)
		n.publish("file.deleted", `"file_id":"a","key":"t2/a"`, `"file_id":"held","key":"t2/held"`)
		n.publish("transcode.failed", `"file_id":"v","attempt_id":"x","outputs":[{"key":"t2/out"}]`)
		n.awaitReasons("grace grace grace grace grace")
		n.want("purge --file a --dry-run", 0, "a selected")
		n.want("purge --project p --apply", 0, "b purged, p purged")
		sh.run(t, "", "purge --tenant t2 --apply").expect(t, 0, "1 purged, 1 waiting, 1 skipped.", "hold: ",
			"not expedited")
		if bucket.Has("t2/a") || bucket.Has("t2/b") || !bucket.Has("t2/held") {
			t.Errorf("the bucket holds %q", bucket.Keys())
		}
	})
	t.Run("copied", func(t *testing.T) {
		t.Parallel()
		n := tenant{t, sh, "t3"}
		now := time.Now()
		ago := func(d time.Duration) string { return now.Add(-d).UTC().Format(time.RFC3339) }
		n.publish("file.deleted", `"file_id":"a","key":"t3/a","time":"`+ago(2*time.Hour)+`"`)
		n.awaitReasons("grace")
		n.want("purge --file a", 0, "a kept rewritten")
		n.want("purge --written-before now --apply", 0, "a purged")
		if bucket.Has("t3/a") {
			t.Error("the copy is still there")
		}
	})
	t.Run("a project's id is used again", func(t *testing.T) {
		t.Parallel()
		n := tenant{t, sh, "t4"}
		n.publish("project.deleted", `"project_id":"p"`)
		n.awaitReasons("grace")
		n.want("purge --apply", 0, "p purged")
		n.publish("file.created", `"file_id":"a","project_id":"p","key":"t4/a"`)
		n.awaitReasons("name_reused")
		n.want("restore --file a", exitRefused, "a still_deleted")
		n.want("restore --project p --apply", exitRefused, "a restored, p too_late")
		n.awaitReasons("")
	})
}
