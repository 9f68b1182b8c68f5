package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/store"
)

func TestDeadLetters(t *testing.T) {
	t.Parallel()
	sh, bucket, url := services(t)
	bucket.Put("t2/a.jpg")
	other := stacktest.Bucket(t)
	sh = append(sh, "REAPER_BUCKETS="+other.Name)
	service := sh.start(t, "run")
	sh.awaitReady(t, service)

	const garbage = "\x1b[2J\xff"
	js := jetStream(t, url)
	bodies := []string{fmt.Sprintf(`{"tenant_id":"t2","file_id":"a","bucket":%q,"key":"t2/a.jpg","grace":"0s"}`, bucket.Name)}
	for range 101 {
		bodies = append(bodies, garbage)
	}
	for _, body := range bodies {
		_, err := js.Publish(t.Context(), "file.deleted", []byte(body))
		must(t, err)
	}
	var letters []store.Letter
	stacktest.Eventually(t, "the dead letters", func() bool {
		letters = parse[[]store.Letter](t, sh.run(t, "", "dead list --json").expect(t, 0).stdout)
		return len(letters) == len(bodies)
	})
	service.stop(t)
	unknownBucket, broken := fmt.Sprint(letters[0].ID), fmt.Sprint(letters[1].ID)

	page := parse[[]store.Letter](t, sh.run(t, "", "dead list --json --limit 1 --after "+unknownBucket).stdout)
	if len(page) != 1 || page[0] != letters[1] {
		t.Errorf("got the page %+v", page)
	}
	sh.run(t, "", "dead list").expect(t, 0, "file.deleted", bucket.Name)
	sh.run(t, "", "dead show "+broken).expect(t, 0, "reaper publish file.deleted event.json", `\x1b[2J\xff`)
	sh.run(t, "", "dead show --json "+broken).expect(t, 0, `"body_base64":"G1sySv8="`)
	if raw := sh.run(t, "", "dead show --raw "+broken).stdout; raw != garbage {
		t.Errorf("got the body %q", raw)
	}
	sh.run(t, "", "dead show 99999").expect(t, exitFailed, "no dead letter 99999")
	sh.run(t, "", "dead show one").expect(t, exitUsage, "not a dead letter's id")
	sh.run(t, "", "dead retry "+unknownBucket).expect(t, exitRefused, "refused: ", "0 of 1")

	sh = append(sh, "REAPER_BUCKETS="+bucket.Name)
	sh.run(t, "", "dead retry "+unknownBucket+" "+broken).expect(t, exitRefused, unknownBucket+" retried", "1 of 2")
	sh.run(t, "", "dead retry "+unknownBucket).expect(t, exitFailed, "not_found")
	if out := sh.run(t, "", "dead discard --all").expect(t, 0).stdout; strings.Count(out, "discarded") != len(bodies)-1 {
		t.Errorf("got %s", out)
	}
	sh.run(t, "", "dead list").expect(t, 0, "No dead letters")

	sh.start(t, "run")
	stacktest.Eventually(t, "the retried deletion", func() bool { return !bucket.Has("t2/a.jpg") })
}
