package purge

import (
	"github.com/reaper/reaper/handlers/internal/guard"
	"github.com/reaper/reaper/store"
)

// versionHash names one listed object or version.
func versionHash(v *guard.Verdict) int64 {
	return store.Place{Bucket: v.Bucket, Key: v.Target.Key + "\x00" + v.Target.VersionID}.Name()
}

// noteUnanswered remembers a listed object that may be gone, since no later listing could tell of it.
func (j *job) noteUnanswered(v *guard.Verdict) {
	if !v.Listed || v.Action != guard.Delete || v.Marker {
		return
	}
	if j.Progress.Unanswered == nil {
		j.Progress.Unanswered = map[int64]store.Unanswered{}
	}
	j.Progress.Unanswered[versionHash(v)] = store.Unanswered{Index: v.Index, Size: v.Size}
}

// noteListed forgets an unanswered delete whose object is still there.
func (j *job) noteListed(v *guard.Verdict) {
	if v.Listed && len(j.Progress.Unanswered) > 0 {
		delete(j.Progress.Unanswered, versionHash(v))
	}
}

// countUnanswered counts those that a finished listing never showed again.
func (j *job) countUnanswered(index int) {
	for hash, u := range j.Progress.Unanswered {
		if u.Index == index {
			j.Progress.Objects++
			j.Progress.Bytes += u.Size
			delete(j.Progress.Unanswered, hash)
		}
	}
}
