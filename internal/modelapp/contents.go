package modelapp

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/reaper/reaper/events"
)

func ownsItsOriginal(f *file) bool { return !f.original.shared }

// overwrite puts new content at a file's key, and may not say so.
func (a *app) overwrite() {
	f := a.liveFile(ownsItsOriginal)
	if f == nil {
		return
	}
	a.did(overwrites, f.String())
	f.original.size = int64(a.next())
	if !f.original.tookKey && a.oneIn(4) {
		a.putInParts(f.original)
		// Until then, its new size would look like another file's.
		a.wait(a.OrphanAge + a.lag())
		return
	}
	a.world.Put(f.original.key, f.original.size)
	if f.registered && a.oneIn(2) {
		a.register(f)
	}
	// It reports every change of content, and overlooks that the key is the same.
	if f.registered && f.predecessor == nil && a.oneIn(4) {
		a.did(supersedesInPlace, f.String())
		f.allow(mayStay)
		a.send(events.ObjectSuperseded{Meta: a.meta(f.tenant.tenant), FileID: f.id, Key: f.original.key})
		a.wait(a.Grace + 2*a.lag())
		// Limit: that event would free the key as soon as the file has another, so it registers the key again.
		a.publish(delivery{event: a.registration(f)})
	}
}

// giveNewOriginal writes a file's content at a fresh key, of which Reaper knows nothing yet.
func (a *app) giveNewOriginal(f *file) {
	f.original = a.write(a.freshKey(f.tenant), f.leeway)
	f.original.isOriginal = true
	f.keys = append(slices.Clip(f.keys), f.original.key)
	f.named = false
	f.supplied = false
}

// move gives a file a new key. A registered file may keep the old one as a version.
func (a *app) move() {
	f := a.liveFile(ownsItsOriginal)
	if f == nil {
		return
	}
	old := f.original
	wasRegistered := f.registered
	keepsOld := f.registered && a.oneIn(2)
	if !keepsOld && holds(a.backedUp(), old) {
		return
	}
	// Limit: a file that took both an id and its key is saved only by what it wrote there. So it says when it leaves.
	tookBoth := f.predecessor != nil && old.tookKey
	registers := f.registered && (keepsOld || tookBoth || a.registersAll || f.project != nil || a.oneIn(2))
	switch {
	case keepsOld:
		a.did(addsVersion, f.String())
	case registers:
		a.did(moves, f.String())
	default:
		a.did(movesQuietly, f.String())
	}
	a.giveNewOriginal(f)
	f.carryThumbnail()
	f.registered = registers
	f.leftRegisteredKey = f.leftRegisteredKey || wasRegistered && !registers
	if registers {
		a.register(f)
	}
	if keepsOld {
		f.versions = append(slices.Clip(f.versions), old)
		return
	}
	a.remove(old)
	// It leaves a key that it took unannounced, and so the thumbnail's name too; see the limit in drawThumbnail.
	if thumbnail := f.thumbnail; thumbnail != nil && !f.thumbnailByID && !wasRegistered && old.tookKey {
		a.drawThumbnail(f)
		a.remove(thumbnail)
	}
	if a.keyIsFree(old) && a.oneIn(2) {
		a.uploadOver(old)
	}
}

func (a *app) remove(o *object) {
	a.world.Remove(o.key)
	delete(a.written, o.key)
	a.say("    removes "+o.key, nil)
}

// replace gives a file new content at a new key, and gives up the old with its derivatives.
func (a *app) replace() {
	f := a.liveFile(ownsItsOriginal)
	if f == nil {
		return
	}
	old := *f
	e := events.ObjectSuperseded{Key: old.original.key}
	if a.oneIn(3) {
		a.did(replacesWithoutID, f.String())
	} else {
		a.did(replacesWithID, f.String())
		e.FileID = f.id
	}
	givenUp := []*object{old.original}
	if old.thumbnail != nil {
		e.Derivatives = append(e.Derivatives, events.Artifact{Key: old.thumbnail.key})
		givenUp = append(givenUp, old.thumbnail)
	}
	if len(old.segments) > 0 && e.FileID != "" {
		e.Derivatives = append(e.Derivatives, events.Artifact{Prefix: f.folder()})
		givenUp = append(givenUp, old.segments...)
		f.segments = nil
		// Two cleanups now name the folder.
		f.allow(mayStay)
	}
	for _, o := range givenUp {
		o.family = old.original.key
	}
	// Its own file goes on naming what no event has freed, and what its successor has under the same name.
	if f.mentioned && (e.FileID == "" || !f.registered) || len(old.segments) > 0 {
		allow(mayStay, givenUp...)
	}
	a.giveNewOriginal(f)
	render := func() {
		if old.thumbnail != nil {
			a.drawThumbnail(f)
		}
		if len(old.segments) > 0 && len(f.segments) == 0 {
			a.writeSegment(f)
		}
		if f.registered {
			a.register(f)
		}
	}
	// Only a registration can tell Reaper that what was written before the event is the successor's.
	rendersFirst := f.registered && a.oneIn(2)
	if rendersFirst {
		render()
	}
	e.Meta = a.meta(f.tenant.tenant)
	a.send(e)
	if !rendersFirst {
		render()
	}
	f.replaced = old.original
	f.replacedAt = e.Time
}

// revert points a file back to what it replaced, and keeps the newer content as a version.
func (a *app) revert() {
	f := a.liveFile(func(f *file) bool {
		return f.registered && f.replaced != nil && a.intact(f.replaced) && a.inTimeFor(f.replacedAt.Add(a.Grace))
	})
	if f == nil {
		return
	}
	a.did(reverts, f.String())
	f.versions = append(slices.Clip(f.versions), f.original)
	f.original = f.replaced
	f.carryThumbnail()
	f.replaced = nil
	// Two cleanups now name its key.
	f.allow(mayStay)
	familyLeeway := mayStay
	if a.oneIn(2) {
		a.did(restoresObject, f.original.key)
		a.send(events.ObjectRestored{Meta: a.meta(f.tenant.tenant), FileID: f.id, Key: f.original.key})
		// The file also gets back what was given up with the key.
		familyLeeway = mayLookAlive
		// Limit: what an earlier file gave up with that key is taken back too, and is then nobody's.
		if f.original.tookKey {
			familyLeeway = untold
		}
	}
	for _, o := range a.objects {
		if o.family == f.original.key {
			allow(familyLeeway, o)
		}
	}
	a.register(f)
}

func (a *app) writeSegment(f *file) {
	key := fmt.Sprintf("%s%d.ts", f.folder(), len(f.segments))
	f.segments = append(slices.Clip(f.segments), a.write(key, f.leeway))
}

func (a *app) reportTranscode(f *file) {
	a.send(events.TranscodeCompleted{Meta: a.meta(f.tenant.tenant), FileID: f.id,
		AttemptID: "a" + strconv.Itoa(a.next()), Outputs: []events.Artifact{{Prefix: f.folder()}}})
}

// transcode fills a folder that is named after the file's id.
//
// Limit: what is written there within transcode_safety of a deletion passes for the
// deleted file's late segment. So a file that took an id unannounced waits that long.
func (a *app) transcode() {
	f := a.liveFile(func(f *file) bool {
		return f.registered || f.predecessor == nil || a.now.After(f.createdAt.Add(a.TranscodeSafety))
	})
	if f == nil {
		return
	}
	a.did(transcodes, f.String())
	a.writeSegment(f)
	a.writeSegment(f)
	if f.registered {
		a.reportTranscode(f)
	} else {
		f.supplied = false
	}
}

// takeFolder gives a deleted video's id, and so its folder, to a new one that is not registered.
func (a *app) takeFolder() {
	a.transcode()
	old := a.liveFile(func(f *file) bool { return len(f.segments) > 0 && f.project == nil })
	if old == nil || a.registersAll {
		return
	}
	a.did(reusesFolder, old.String())
	a.trash(old)
	a.wait(a.TranscodeSafety + a.upTo(a.Grace/2))
	f := a.newFile(old.tenant, false)
	a.takeID(f, old)
	a.add(f, a.write(a.freshKey(f.tenant), f.leeway))
	a.writeSegment(f)
}

// transcodeLate is a transcoder that goes on after its file's deletion. A slow one reports its end.
func (a *app) transcodeLate() {
	if video := a.liveFile(func(f *file) bool { return len(f.segments) > 0 }); video != nil && a.oneIn(2) {
		a.trash(video)
	}
	f := pick(a, a.files, func(f *file) bool { return len(f.segments) > 0 && a.restorable(f) })
	if f == nil {
		return
	}
	a.did(transcodesLate, f.String())
	a.writeSegment(f)
	if !a.now.Before(f.deletedAt.Add(a.TranscodeSafety)) {
		a.reportTranscode(f)
	}
}
