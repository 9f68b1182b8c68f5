package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/notification"

	"github.com/reaper/reaper/consumer/devstack"
	"github.com/reaper/reaper/events"
)

func canonical(t *testing.T, values ...[]byte) (text string) {
	t.Helper()
	for _, value := range values {
		v := jsontext.Value(value)
		if err := v.Format(jsontext.ReorderRawObjects(true)); err != nil {
			t.Fatal(err)
		}
		text += string(v) + "\n"
	}
	return text
}

func TestTheWorkedSourcesYieldWhatTheirPageSays(t *testing.T) {
	t.Parallel()
	w := &world{t: t}
	for heading, subject := range map[string]string{
		"camelCase, with Unix milliseconds": "prod.files.deleted",
		"A CloudEvent with its own type":    "documents.changed",
		"A batch":                           "tenants.t1.emptied",
	} {
		programs, err := w.load(w.blocks("sources.md", heading, "yaml", 1)[0]).Programs()
		w.must(err)
		example := w.blocks("sources.md", heading, "json", 2)
		var got, want [][]byte
		for _, s := range programs {
			yielded, err := programs.Map(t.Context(), s.Event, subject, nil, []byte(example[0]))
			w.must(err)
			got = append(got, yielded...)
		}
		for line := range strings.Lines(example[1]) {
			want = append(want, []byte(line))
		}
		if canonical(t, got...) != canonical(t, want...) {
			t.Errorf("%s yields\n%swant\n%s", heading, canonical(t, got...), canonical(t, want...))
		}
	}
}

func TestMinIONotificationsRegisterFiles(t *testing.T) {
	const heading = "MinIO's bucket notifications"
	w := newWorld(t)
	w.cfg.Sources = w.load(w.blocks("sources.md", heading, "yaml", 1)[0]).Sources
	w.start().stop()

	commands := w.blocks("sources.md", heading, "sh", 1)[0]
	commands = strings.NewReplacer(
		"nats:4222", strings.TrimPrefix(w.cfg.NATS.URL, "nats://"), "/var/lib/minio-events", t.TempDir(),
	).Replace(commands)
	variables := regexp.MustCompile(`MINIO_\S+`).FindAllString(commands, -1)
	server, err := devstack.StartMinIOWith(t.Context(), t.TempDir(), variables)
	w.must(err)
	t.Cleanup(server.Stop)
	w.must(server.CreateBucket(t.Context(), w.bucket.Name))
	client, err := server.Client()
	w.must(err)
	target, err := notification.NewArnFromString(regexp.MustCompile(`arn:\S+`).FindString(commands))
	w.must(err)
	rule := notification.NewConfig(target)
	rule.AddEvents(notification.ObjectCreatedAll)
	var rules notification.Configuration
	rules.AddQueue(rule)
	w.must(client.SetBucketNotification(t.Context(), w.bucket.Name, rules))
	w.cfg.S3.Endpoint, w.cfg.S3.AccessKey, w.cfg.S3.SecretKey = server.Endpoint, server.AccessKey, server.SecretKey
	w.start()

	const key = "t1/a b+ü%20.jpg"
	_, err = client.PutObject(t.Context(), w.bucket.Name, key, strings.NewReader("hello"), 5, minio.PutObjectOptions{})
	w.must(err)
	w.awaitStatus(key, "active")
	w.want("5 0 0", usageOf)
	w.publish("file.deleted", `"file_id":%q`, key)
	if r := w.receipt(events.ReceiptFilePurged, key); r.ObjectsDeleted != 1 {
		t.Errorf("the receipt: %+v", r)
	}
}
