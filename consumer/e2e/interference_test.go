package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
)

// This file has the ways in which tests get between a purge and its servers.

func answerError(rw http.ResponseWriter, status int, code string) {
	rw.WriteHeader(status)
	_, _ = fmt.Fprintf(rw, "<Error><Code>%s</Code></Error>", code)
}

// withoutBatchDelete makes storage take deletes one by one, and hands those on to a fault.
func withoutBatchDelete(f fault) fault {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Query().Has("delete") {
			answerError(rw, http.StatusNotImplemented, "NotImplemented")
			return
		}
		f(rw, r, next)
	}
}

// editAnswers lets edit change each answer's header, and return its new body.
func editAnswers(edit func(r *http.Request, header http.Header, body []byte) []byte) fault {
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		maps.Copy(rw.Header(), answer.Header())
		edited := edit(r, rw.Header(), answer.Body.Bytes())
		if !bytes.Equal(edited, answer.Body.Bytes()) {
			rw.Header().Del("Content-Length")
		}
		rw.WriteHeader(answer.Code)
		_, _ = rw.Write(edited)
	}
}

// beforeDeleteOf calls do once, while the first delete of a key is on its way.
func beforeDeleteOf(key string, do func()) fault {
	once := sync.OnceFunc(do)
	return func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if asksToDelete(r, key) {
			once()
		}
		next.ServeHTTP(rw, r)
	}
}

// write stores chosen bytes at a key. A fault may call it.
func (w *world) write(key, content string) (versionID string) {
	info, err := w.bucket.Client.PutObject(w.t.Context(), w.bucket.Name, key,
		strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{DisableContentSha256: true})
	if err != nil {
		w.t.Errorf("write %s: %v", key, err)
	}
	return info.VersionID
}

func (w *world) wantContent(key, want string) {
	w.t.Helper()
	object, err := w.bucket.Client.GetObject(w.t.Context(), w.bucket.Name, key, minio.GetObjectOptions{})
	w.must(err)
	defer object.Close()
	got, err := io.ReadAll(object)
	if err != nil || string(got) != want {
		w.t.Fatalf("%s holds %q with error %v, want %q", key, got, err, want)
	}
}

// duringClaim runs a PL/pgSQL statement inside each claim of one of tenant t1's chosen files.
func (w *world) duringClaim(filesLike, statement string) {
	w.db.MustExec(`CREATE FUNCTION during_claim() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF (SELECT name LIKE '` + filesLike + `' FROM reaper.items WHERE id = NEW.item_id) THEN
				` + statement + `;
			END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER during_claim BEFORE UPDATE ON reaper.cleanups FOR EACH ROW
			WHEN (NEW.tenant_id = 't1' AND OLD.token IS NULL AND NEW.token IS NOT NULL)
			EXECUTE FUNCTION during_claim()`)
}

// awaitBlocked waits until a statement waits for an event that pg_stat_activity names.
func (w *world) awaitBlocked(waitEvent string) {
	w.t.Helper()
	w.awaitRows("true", `SELECT count(*) > 0 FROM pg_stat_activity
		WHERE datname = current_database() AND wait_event = $1`, waitEvent)
}
