package main

import (
	"fmt"
	"time"

	"github.com/reaper/reaper/events"
)

// plots check what the model application leaves out: restores and holds that race a deadline, quota, shares and
// receipts. They reuse no name, and are played in turn. One that acts on a whole tenant has one to itself.
var plots = []struct {
	name  string
	write func(*story)
}{
	{"counts a file that is deleted before it is registered", (*story).deletedFile},
	{"races a file's restore", (*story).restoredFile},
	{"races a hold", (*story).heldFile},
	{"abandons an upload", (*story).abandonedUpload},
	{"completes an upload", (*story).completedUpload},
	{"fails a transcode", (*story).failedTranscode},
	{"races a project's restore", (*story).deletedProject},
	{"races a file's restore", (*story).restoredFile},
	{"races a tenant's restore", (*story).deletedTenant},
	{"races a hold", (*story).heldFile},
	{"races a snapshot", (*story).backedUpFile},
	{"races a snapshot's restore", (*story).restoredBackup},
	{"races an undo", (*story).undoneDeletion},
}

const (
	// deleteAt leaves room for an event to overtake the deletion that it answers.
	deleteAt = time.Second
	grace    = 2 * time.Second
)

func (s *story) ownTenant() { s.tenant = "t-" + s.name }

// race is the delay of an event that would save a file: mostly just before the
// deadline, else anywhere from before the deletion to after the purge.
func (s *story) race() time.Duration {
	if s.chance(55) {
		return deleteAt + grace - s.between(20*time.Millisecond, 500*time.Millisecond)
	}
	if s.chance(50) {
		return s.between(0, deleteAt)
	}
	return s.between(deleteAt, deleteAt+grace+2*time.Second)
}

func (s *story) registration(t *thing, key string) events.FileCreated {
	t.used = 1 + s.random.Int64N(1_000_000)
	return events.FileCreated{Meta: s.meta(), FileID: t.id, ProjectID: "p-" + s.name, Key: key,
		SizeBytes: &t.used, CreatedAt: s.began.Add(-time.Minute)}
}

// file registers a file with a thumbnail and a share, and perhaps a folder of segments.
func (s *story) file() *thing {
	t := s.thing(events.ReceiptFilePurged, fmt.Sprintf("%s-f%d", s.name, len(s.things)))
	created := s.registration(t, s.object(t.id, t).key)
	created.Derivatives = []events.Artifact{{Key: s.object(t.id+" é&.jpg", t).key}}
	s.first(created)
	if s.chance(30) {
		s.object("hls/"+t.id+"/0.ts", t)
		s.object("hls/" + t.id + "0/bystander.ts")
		s.first(events.TranscodeCompleted{Meta: s.meta(), FileID: t.id, AttemptID: "a",
			Outputs: []events.Artifact{{Prefix: s.key("hls/" + t.id)}}})
	}
	t.share = "share-" + t.id
	s.send(s.between(0, 4*time.Second), events.ShareCreated{Meta: s.meta(), ShareID: t.share, FileID: t.id})
	return t
}

func (s *story) delete(t *thing, delay time.Duration) *cause {
	id := s.send(delay, events.FileDeleted{Meta: s.meta(), FileID: t.id, Grace: events.NewDuration(grace)})
	t.causes = append(t.causes, cause{deletion: id, grace: grace})
	return &t.causes[len(t.causes)-1]
}

// deletedFile lets a deletion overtake the registration.
func (s *story) deletedFile() {
	t := s.thing(events.ReceiptFilePurged, s.name)
	s.send(s.between(0, 5*time.Second), s.registration(t, s.object(t.id, t).key))
	s.delete(t, deleteAt)
}

func (s *story) restoredFile() {
	t := s.file()
	t.sharesBack = s.chance(50)
	c := s.delete(t, deleteAt)
	c.restore = s.send(s.race(), events.FileRestored{Meta: s.meta(), FileID: t.id, Shares: t.sharesBack})
	if s.chance(20) {
		s.delete(t, s.between(0, 5*time.Second))
	}
}

func (s *story) heldFile() {
	hold := events.HoldPlaced{HoldID: s.name}
	wide := s.chance(30)
	if wide {
		s.ownTenant()
	}
	t := s.file()
	s.delete(t, deleteAt)
	if hold.Meta = s.meta(); !wide {
		hold.FileID = t.id
	} else if s.chance(50) {
		hold.ProjectID = "p-" + s.name
	}
	b := block{start: s.send(s.race(), hold)}
	if s.chance(60) {
		b.end = s.send(s.between(0, 7*time.Second), events.HoldReleased{Meta: s.meta(), HoldID: s.name})
	}
	t.blocks = append(t.blocks, b)
}

// upload starts an upload that would replace an object, which must stay.
func (s *story) upload() (*thing, events.UploadStarted) {
	t := s.thing(events.ReceiptUploadCleaned, s.name)
	return t, events.UploadStarted{Meta: s.meta(), UploadID: t.id, StagingKey: s.object("staging/"+s.name, t).key,
		ReservedBytes: 1 + s.random.Int64N(1_000_000)}
}

func (s *story) abandonedUpload() {
	t, started := s.upload()
	started.Key = s.object(s.name).key
	s.object(s.name, t).multipart = true
	started.MultipartID = multipartPlaceholder
	s.first(started)
	if s.chance(20) {
		t.reserved = started.ReservedBytes
		return
	}
	id := s.send(deleteAt, events.UploadAbandoned{Meta: s.meta(), UploadID: t.id, StagingKey: started.StagingKey})
	t.causes = []cause{{deletion: id, grace: safety}}
}

func (s *story) completedUpload() {
	t, started := s.upload()
	s.send(s.between(0, 2*deleteAt), started)
	file := s.thing(events.ReceiptFilePurged, s.name)
	created := s.registration(file, s.object(s.name, file).key)
	created.UploadID = t.id
	t.causes = []cause{{deletion: s.send(deleteAt, created), grace: safety}}
}

func (s *story) failedTranscode() {
	t := s.thing(events.ReceiptTranscodeCleaned, s.name)
	s.object("out/"+s.name+"/0.ts", t)
	s.object("out/"+s.name+"/1.ts", t)
	id := s.send(deleteAt, events.TranscodeFailed{Meta: s.meta(), FileID: "source-" + s.name, AttemptID: t.id,
		SourceKey: s.object(s.name).key, Outputs: []events.Artifact{{Prefix: s.key("out/" + s.name)}}})
	t.causes = []cause{{deletion: id, grace: safety}}
}

func (s *story) deletedProject() {
	s.file()
	s.file()
	project := s.thing(events.ReceiptProjectPurged, "p-"+s.name)
	deletion := events.ProjectDeleted{Meta: s.meta(), ProjectID: project.id, Grace: events.NewDuration(grace)}
	c := cause{deletion: s.send(deleteAt, deletion), grace: grace}
	if s.chance(50) {
		c.restore = s.send(s.race(), events.ProjectRestored{Meta: s.meta(), ProjectID: project.id})
	}
	s.deleteAll(c)
}

func (s *story) deletedTenant() {
	s.ownTenant()
	s.file()
	s.object("unregistered")
	// The whole namespace goes with the tenant, so it has no bystanders.
	tenant := s.thing(events.ReceiptTenantPurged, "")
	for _, o := range s.objects {
		if len(o.owners) == 0 {
			o.owners = []*thing{tenant}
		}
	}
	deletion := events.TenantDeleted{Meta: s.meta(), Grace: events.NewDuration(grace)}
	c := cause{deletion: s.send(deleteAt, deletion), grace: grace}
	if s.chance(50) {
		c.restore = s.send(s.race(), events.TenantRestored{Meta: s.meta()})
	}
	s.deleteAll(c)
}

func (s *story) deleteAll(c cause) {
	for _, t := range s.things {
		t.causes = append(t.causes, c)
	}
}

func (s *story) backedUpFile() {
	s.ownTenant()
	t := s.file()
	b := block{start: s.send(s.race(), events.SnapshotTaken{Meta: s.meta(), SnapshotID: s.name, TakenAt: s.began})}
	s.delete(t, deleteAt)
	if s.chance(60) {
		b.end = s.send(s.between(0, 7*time.Second), events.SnapshotExpired{Meta: s.meta(), SnapshotID: s.name})
	}
	t.blocks = append(t.blocks, b)
}

func (s *story) restoredBackup() {
	s.ownTenant()
	t := s.file()
	c := s.delete(t, deleteAt)
	c.restore, t.sharesBack = s.send(s.race(), events.SnapshotRestored{Meta: s.meta(),
		SnapshotID: s.name, TakenAt: s.began}), true
}

// undoneDeletion sends the undo last, as it reaches only deletions stored before it.
func (s *story) undoneDeletion() {
	s.ownTenant()
	t := s.file()
	c := s.delete(t, deleteAt)
	c.restore, t.sharesBack = s.last(events.DeletionsUndone{Meta: s.meta(), Since: s.began}), true
}
