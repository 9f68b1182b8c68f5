package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/consumer/devstack/stacktest"
	"github.com/reaper/reaper/consumer/internal/config"
	"github.com/reaper/reaper/handlers"
)

func TestVerifyAcrossAPlainAndALockedBucket(t *testing.T) {
	w := newWorld(t)
	vault := stacktest.Bucket(t, stacktest.Locked)
	w.cfg.Buckets = append(w.cfg.Buckets, config.Bucket{Name: vault.Name, Namespace: "{tenant}/", Versions: "on_request"})
	w.start()
	w.bucket.Put("t1/a")
	vault.Put("t1/a.orig", "t1/locked")
	legalHold := func(status minio.LegalHoldStatus) {
		w.must(vault.Client.PutObjectLegalHold(t.Context(), vault.Name, "t1/locked", minio.PutObjectLegalHoldOptions{Status: &status}))
	}
	legalHold(minio.LegalHoldEnabled)
	tick()
	w.publish("file.deleted", `"file_id":"a","bucket":%q,"key":"t1/a","derivatives":[{"bucket":%q,"key":"t1/a.orig"}]`, w.bucket.Name, vault.Name)
	w.publish("file.deleted", `"file_id":"locked","bucket":%q,"key":"t1/locked","erase":true`, vault.Name)
	w.awaitStatus("a", "purged")
	w.awaitWait("locked", "object_lock")

	s := w.explain(verified(aboutFile("a")), handlers.Remains).Stories[0]
	wantEach(t, s.Artifacts, func(f handlers.Fate) string { return fmt.Sprint(f.Tag(), " ", f.Stored.Objects, f.Stored.Versions) },
		"deleted 0 0", "still_stored 0 1")
	w.wantSaid(s.Next, "Old versions stay")
	w.explain(verified(handlers.Question{Bucket: w.bucket.Name, Key: "t1/a"}), handlers.Gone)
	w.explain(verified(handlers.Question{Bucket: vault.Name, Key: "t1/a"}), handlers.Unknown)
	s = w.explain(verified(aboutFile("locked")), handlers.Waiting).Stories[0]
	if s.Why() != "object_lock" || s.Artifacts[0].Stored.Objects != 1 {
		t.Errorf("under a lock: %s, %s", s.Why(), s.Artifacts[0].Stored)
	}

	legalHold(minio.LegalHoldDisabled)
	if why := w.explain(verified(aboutFile("locked")), handlers.Waiting).Stories[0].Why(); why != "" {
		t.Errorf("storage has lifted its lock, and explain says %q", why)
	}
	w.db.MustExec(`UPDATE reaper.cleanups SET due_at = now()`)
	w.publish("tenant.deleted", `"erase":true`)
	w.awaitRows("purged", tenantStatus)
	t1 := verified(handlers.Question{Tenant: "t1"})
	for _, q := range []handlers.Question{verified(aboutFile("a")), verified(aboutFile("locked")), t1} {
		w.explain(q, handlers.Gone)
	}
	vault.Put("t1/back")
	w.wantSaid(w.explain(t1, handlers.Remains).Summary, "Bucket "+vault.Name, "t1/back")
}

func TestVerifyUploadsAndTranscodes(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.publish("hold.placed", `"hold_id":"h"`)
	w.applied()
	upload := w.bucket.StartMultipart("t1/a", 1)
	w.bucket.Put("t1/tmp/u1", "t1/out/try1/0.ts")
	tick()
	w.publish("upload.started", `"upload_id":"u1","file_id":"f1","key":"t1/a","multipart_id":%q,"staging_key":"t1/tmp/u1",`+
		`"reserved_bytes":5`, upload)
	w.publish("upload.abandoned", `"upload_id":"u1"`)
	w.publish("transcode.failed", `"file_id":"f1","attempt_id":"try1","outputs":[{"prefix":"t1/out/try1"}]`)
	w.publish("file.deleted", `"file_id":"f1","key":"t1/v"`)
	w.applied()
	objects := func(verdict handlers.Verdict, want ...string) handlers.Explanation {
		t.Helper()
		x := w.explain(verified(aboutFile("f1")), verdict)
		var artifacts []handlers.Fate
		for _, s := range x.Stories[1:] {
			artifacts = append(artifacts, s.Artifacts...)
		}
		wantEach(t, artifacts, func(f handlers.Fate) string { return fmt.Sprint(f.Role, " ", f.Tag(), " ", f.Stored.Objects) }, want...)
		return x
	}
	objects(handlers.Waiting, "output waiting 1", "staging waiting 1", "multipart waiting 1")
	w.publish("hold.released", `"hold_id":"h"`)
	w.idle()
	objects(handlers.Gone, "output deleted 0", "staging deleted 0", "multipart aborted 0")
	w.bucket.Put("t1/tmp/u1", "t1/out/try1/late.ts")
	x := objects(handlers.Remains, "output still_stored 1", "staging still_stored 1", "multipart aborted 0")
	w.wantSaid(x.Summary, "t1/out/try1/late.ts and t1/tmp/u1")
}

// claim is a question, and the keys or folders that must hold nothing if its answer is gone.
type claim struct {
	question handlers.Question
	places   []string
}

// dealFiles gives each of some tenants' files a random history, and returns the questions about them.
func (w *world) dealFiles(random *rand.Rand, tenants []string) (claims []claim) {
	var later []func()
	for _, tenant := range tenants {
		publish := func(subject, fields string, args ...any) {
			w.publish(subject, `"tenant_id":"`+tenant+`",`+fields, args...)
		}
		projects := map[string][]string{}
		for n := range 4 {
			id, project := fmt.Sprint("f", n), fmt.Sprint("p", n%2)
			key, folder := tenant+"/"+id, tenant+"/hls/"+id+"/"
			w.bucket.Put(key, folder+"0.ts")
			places := []string{key, folder}
			claims = append(claims, claim{handlers.Question{Tenant: tenant, FileID: id}, places},
				claim{handlers.Question{Key: key}, places[:1]}, claim{handlers.Question{Key: folder + "0.ts"}, places[1:]})
			history := random.IntN(8)
			if tenant == tenants[0] {
				history = []int{0, 1, 2, 7}[n] // nothing holds these, so at least one tenant ends as gone
			}
			if history == 0 {
				later = append(later, func() { publish("file.deleted", `"file_id":%q`, id) })
				continue
			}
			projects[project] = append(projects[project], places...)
			publish("file.created", `"file_id":%q,"project_id":%q,"key":%q,"derivatives":[{"prefix":%q}],"time":%s`,
				id, project, key, folder, stamp(-2*time.Hour))
			deletion := fmt.Sprintf(`"file_id":%q,"erase":%t`, id, tenant == tenants[0] || random.IntN(4) > 0)
			switch history {
			case 1:
				continue
			case 2:
				deletion += `,"time":` + stamp(-time.Hour) // so it is kept as rewritten
			case 3:
				publish("hold.placed", `"hold_id":%q,"file_id":%[1]q`, id)
			case 4:
				w.want("true", `SELECT reaper.pin($1, $2, '1h')`, w.bucket.Name, []string{key, folder + "0.ts"}[random.IntN(2)])
			case 5:
				publish("cleanup.abandoned", `"kind":"file","name":%q,"note":"too early to count"`, id)
			case 6:
				later = append(later, func() {
					publish("file.deleted", `"file_id":%q,"grace":"1h"`, id)
					publish("cleanup.abandoned", `"kind":"file","name":%q,"note":"given up"`, id)
				})
				continue
			}
			later = append(later, func() { publish("file.deleted", "%s", deletion) })
		}
		w.bucket.Put(tenant + "/unnamed")
		claims = append(claims, claim{handlers.Question{Tenant: tenant}, []string{tenant + "/"}},
			claim{handlers.Question{Key: tenant + "/unnamed"}, []string{tenant + "/unnamed"}})
		for _, project := range []string{"p0", "p1"} {
			claims = append(claims, claim{handlers.Question{Tenant: tenant, ProjectID: project}, projects[project]})
		}
	}
	w.applied()
	tick()
	for _, publish := range later {
		publish()
	}
	return claims
}

// holdAgainstBucket fails for each verdict of gone whose places hold an object or a version, and counts the others by kind.
func (w *world) holdAgainstBucket(claims []claim, verify bool, gone map[string]int) {
	w.t.Helper()
	w.applied()
	w.awaitRows("0", `SELECT (SELECT count(*) FROM reaper.cascades) + count(*) FROM reaper.cleanups
		WHERE due_at IS NULL OR sent_at IS NOT NULL OR reason IN ('', 'grace', 'intake_behind') AND deadline < now()`)
	reports := w.operator().Reports()
	var said []claim
	for _, c := range claims {
		c.question.Verify = verify
		x, err := reports.Explain(w.t.Context(), c.question)
		w.must(err)
		if x.Verdict == handlers.Gone {
			said = append(said, c)
			gone[strings.Fields(x.Title())[0]]++
		}
	}
	for o := range w.bucket.Client.ListObjects(w.t.Context(), w.bucket.Name, minio.ListObjectsOptions{Recursive: true, WithVersions: true}) {
		w.must(o.Err)
		holds := func(place string) bool {
			return o.Key == place || strings.HasSuffix(place, "/") && strings.HasPrefix(o.Key, place)
		}
		for _, c := range said {
			if !o.IsDeleteMarker && slices.ContainsFunc(c.places, holds) {
				w.t.Errorf("%s is gone (verify %t), but the bucket holds %s", c.question.Title(), verify, o.Key)
			}
		}
	}
}

func TestEveryVerdictOfGoneHoldsAgainstTheBucket(t *testing.T) {
	t.Parallel()
	for seed, options := range [][]stacktest.BucketOption{nil, {stacktest.Versioned}} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorld(t, options...)
			w.cfg.Buckets[0].Versions = "on_request"
			w.start()
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			tenants := numbered("n%d", 3)
			claims, gone := w.dealFiles(random, tenants), map[string]int{}
			w.holdAgainstBucket(claims, false, gone)

			for _, tenant := range tenants {
				if tenant != tenants[0] && random.IntN(3) == 0 {
					w.publish("project.deleted", `"tenant_id":%q,"project_id":"p0","erase":true`, tenant)
				} else {
					w.publish("tenant.deleted", `"tenant_id":%q,"erase":true`, tenant)
				}
			}
			w.holdAgainstBucket(claims, false, gone)

			// Only storage knows what is put back.
			for _, c := range claims {
				if c.question.Key != "" && random.IntN(12) == 0 {
					w.bucket.Put(c.question.Key)
				}
			}
			w.holdAgainstBucket(claims, true, gone)
			if len(gone) != 4 {
				t.Errorf("not every kind of question was ever answered with gone: %v", gone)
			}
			t.Log(gone)
		})
	}
}
