package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/reaper/reaper/events"
)

// patience is how long the application tries one step. It outlasts any fault, and the backoff after several.
const patience = 4 * time.Minute

// actor is one user of the stack, whose steps outlast the faults. A step that cannot be done ends its play.
type actor struct {
	*stack
	ctx            context.Context
	random         *rand.Rand
	tenant, bucket string
}

// failedStep carries an error out of a play. The model application's World has no other way to fail.
type failedStep struct{ err error }

func (a *actor) play(steps func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failedStep:
			err = fmt.Errorf("tenant %s: %w", a.tenant, cause.err)
		default:
			panic(cause)
		}
	}()
	steps()
	return nil
}

func (a *actor) must(err error) {
	if err != nil {
		panic(failedStep{err})
	}
}

// until repeats a step until it succeeds.
func (a *actor) until(step func(context.Context) error) { a.must(retry(a.ctx, patience, step)) }

func (a *actor) sleepUntil(at time.Time) {
	pause(a.ctx, time.Until(at))
	a.must(a.ctx.Err())
}

func (a *actor) send(e events.Event) { a.must(a.publish(a.ctx, a.bucket, e)) }

func (a *actor) client() minio.Core { return minio.Core{Client: a.stores[a.bucket].client} }

func filler(size int64) *strings.Reader { return strings.NewReader(strings.Repeat("x", int(size))) }

func (a *actor) put(key string, size int64) {
	_, err := a.client().Client.PutObject(a.ctx, a.bucket, key, filler(size), size, minio.PutObjectOptions{})
	a.must(err)
}

func (a *actor) startUpload(key string) string {
	id, err := a.client().NewMultipartUpload(a.ctx, a.bucket, key, minio.PutObjectOptions{})
	a.must(err)
	return id
}

// command runs one of Reaper's commands over the connections of one of its processes, so that faults hit it too.
func (a *actor) command(args ...string) (output []byte, refused bool) {
	via := a.reapers[a.random.IntN(len(a.reapers))]
	output, refused, err := a.stack.command(a.ctx, via, args...)
	a.must(err)
	return output, refused
}

// command runs a command again for as long as it fails with exit code 1. Exit code 3 is a refusal.
func (s *stack) command(ctx context.Context, via *reaper, args ...string) (output []byte, refused bool, err error) {
	var code int
	err = retry(ctx, patience, func(context.Context) error {
		cmd := exec.CommandContext(ctx, s.current, args...)
		var complaints bytes.Buffer
		cmd.Env = via.currentEnv
		cmd.Stderr = &complaints
		output, err = cmd.Output()
		code = 0
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			code = exit.ExitCode()
		}
		if err != nil {
			err = fmt.Errorf("reaper %s: %w: %s", strings.Join(args, " "), err, &complaints)
		}
		if code == 3 {
			return nil
		}
		return err
	})
	if err == nil {
		s.did.add("runs reaper " + args[0])
	}
	return output, code == 3, err
}
