package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/reaper/reaper/events"
)

const (
	tenant = "acme"

	videoKey, videoBytes = "acme/files/video.mp4", 800_000
	photoKey, photoBytes = "acme/files/photo.jpg", 50_000
	talkKey, talkBytes   = "acme/files/talk.mp4", 300_000
	draftKey, draftBytes = "acme/files/draft.mov", 2_000_000
	smallBytes           = 1000

	posterKey  = "acme/posters/video.jpg"
	stagingKey = "acme/staging/draft"
	renditions = "acme/hls/video/"
	failedRun  = "acme/hls/talk/try1/"
	// neighborKey starts like the video's folder, but is not in it.
	neighborKey = "acme/hls/video2/index.m3u8"
)

var meta = events.Meta{TenantID: tenant}

type story struct {
	*application
	out         io.Writer
	multipartID string
}

func (s *story) say(format string, args ...any) { fmt.Fprintf(s.out, format+"\n", args...) }

func (s *story) play(ctx context.Context) (result Result, err error) {
	if err := s.upload(ctx); err != nil {
		return result, err
	}
	if result.Before, err = s.show(ctx, "before"); err != nil {
		return result, err
	}
	for _, step := range []func(context.Context) error{s.restorePhoto, s.deleteVideo, s.abandonWork} {
		if err := step(ctx); err != nil {
			return result, err
		}
	}
	s.say("Waiting for the deadlines to pass.")
	// The photo was deleted before the video, so by now its deadline has passed too.
	final, err := s.until(ctx, "the three cleanups", func(r records) bool {
		return r.Video == "purged" && slices.Contains(r.Actions, events.ReceiptUploadCleaned) &&
			slices.Contains(r.Actions, events.ReceiptTranscodeCleaned)
	})
	if err != nil {
		return result, err
	}
	if result.After, err = s.show(ctx, "after"); err != nil {
		return result, err
	}
	result.Checks, result.OK = judge(result.After, final)
	s.say("Read back from storage and Postgres:")
	for _, c := range result.Checks {
		if c.OK {
			s.say("  ok     %s: %s", c.Name, c.Got)
		} else {
			s.say("  WRONG  %s: %s, but should be %s", c.Name, c.Got, c.Want)
		}
	}
	return result, nil
}

func (s *story) show(ctx context.Context, when string) ([]string, error) {
	names, err := s.contents(ctx)
	if err != nil {
		return nil, err
	}
	s.say("\nBucket %s, %s:", bucket, when)
	for _, name := range names {
		s.say("  %s", name)
	}
	s.say("")
	return names, nil
}

func (s *story) upload(ctx context.Context) (err error) {
	s.say("Uploading a shared video with its renditions, a photo, a talk and part of a draft.")
	if s.multipartID, err = s.startUpload(ctx, draftKey); err != nil {
		return fmt.Errorf("start a multipart upload: %w", err)
	}
	err = errors.Join(
		s.put(ctx, videoBytes, videoKey),
		s.put(ctx, photoBytes, photoKey),
		s.put(ctx, talkBytes, talkKey),
		s.put(ctx, smallBytes, posterKey, stagingKey, neighborKey, failedRun+"0.ts", failedRun+"1.ts",
			renditions+"index.m3u8", renditions+"360p/0.ts", renditions+"720p/0.ts"))
	if err != nil {
		return err
	}
	err = s.publisher.PublishAll(ctx, []events.Event{
		events.FileCreated{Meta: meta, FileID: "video", Key: videoKey, SizeBytes: new(int64(videoBytes))},
		events.FileCreated{Meta: meta, FileID: "photo", Key: photoKey, SizeBytes: new(int64(photoBytes))},
		events.FileCreated{Meta: meta, FileID: "talk", Key: talkKey, SizeBytes: new(int64(talkBytes))},
		events.TranscodeCompleted{Meta: meta, FileID: "video", AttemptID: "try0",
			Outputs: []events.Artifact{{Key: posterKey}, {Prefix: renditions}}},
		events.ShareCreated{Meta: meta, FileID: "video", ShareID: "link"},
		events.UploadStarted{Meta: meta, UploadID: "draft", Key: draftKey, MultipartID: s.multipartID,
			StagingKey: stagingKey, ReservedBytes: draftBytes},
	})
	if err != nil {
		return err
	}
	r, err := s.until(ctx, "the files to be registered", func(r records) bool {
		return r.Used == videoBytes+photoBytes+talkBytes && r.Reserved == draftBytes && r.Shares == 1
	})
	if err == nil {
		s.say("Tenant %s uses %d bytes, has %d reserved, and %d live share.", tenant, r.Used, r.Reserved, r.Shares)
	}
	return err
}

// tell publishes an event, and waits until the views show its effect.
func (s *story) tell(ctx context.Context, event events.Event, effect string, holds func(records) bool) error {
	if err := s.publisher.Publish(ctx, event); err != nil {
		return err
	}
	if _, err := s.until(ctx, "this effect of "+event.Subject()+": "+effect, holds); err != nil {
		return err
	}
	s.say("%-17s %s", event.Subject(), effect)
	return nil
}

func (s *story) restorePhoto(ctx context.Context) error {
	err := s.tell(ctx, events.FileDeleted{Meta: meta, FileID: "photo"}, "the photo is deleted by mistake",
		func(r records) bool { return r.Photo == "soft_deleted" })
	if err != nil {
		return err
	}
	return s.tell(ctx, events.FileRestored{Meta: meta, FileID: "photo"}, "the photo is back, in time",
		func(r records) bool { return r.Photo == "active" })
}

func (s *story) deleteVideo(ctx context.Context) error {
	return s.tell(ctx, events.FileDeleted{Meta: meta, FileID: "video"},
		"the video is deleted, and its share revoked at once",
		func(r records) bool { return r.Video != "active" && r.Shares == 0 })
}

func (s *story) abandonWork(ctx context.Context) error {
	s.say("%-17s the draft will never be finished", events.SubjectUploadAbandoned)
	s.say("%-17s transcoding the talk stopped half way", events.SubjectTranscodeFailed)
	return s.publisher.PublishAll(ctx, []events.Event{
		events.UploadAbandoned{Meta: meta, UploadID: "draft", Key: draftKey, MultipartID: s.multipartID,
			StagingKey: stagingKey},
		events.TranscodeFailed{Meta: meta, FileID: "talk", AttemptID: "try1", SourceKey: talkKey,
			Outputs: []events.Artifact{{Prefix: failedRun}}},
	})
}
