package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"
)

// reaper is one "reaper run" child process.
type reaper struct {
	// installed gives the program and the variables of its next start.
	installed func() (program string, env []string)
	// currentEnv configures the current program.
	currentEnv []string
	log        *os.File
	links      map[fault][]*link

	// busy is held by the fault that is signalling the process.
	busy   sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
}

func (r *reaper) start() error {
	program, env := r.installed()
	cmd, exited := exec.Command(program, "run"), make(chan struct{})
	cmd.Env = append(slices.Clone(env), "GORACE=halt_on_error=1")
	cmd.Stdout, cmd.Stderr = r.log, r.log
	cmd.SysProcAttr = dieWithParent()
	started := make(chan error)
	go func() {
		// Linux kills the child when the thread that started it ends, so this one is kept until then.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // alive reports the state
	}()
	if err := <-started; err != nil {
		return err
	}
	r.cmd, r.exited = cmd, exited
	return nil
}

// alive fails if the process ended by itself, which no fault excuses.
func (r *reaper) alive() error {
	select {
	case <-r.exited:
		return fmt.Errorf("a Reaper process ended by itself (%s); see %s", r.cmd.ProcessState, r.log.Name())
	default:
		return nil
	}
}

func (r *reaper) kill() {
	_ = r.cmd.Process.Kill() // it may have ended already
	<-r.exited
}

func (r *reaper) restart() error {
	if err := r.alive(); err != nil {
		return err
	}
	r.kill()
	return r.start()
}

func (r *reaper) freeze(ctx context.Context, d time.Duration) error {
	if err := r.alive(); err != nil {
		return err
	}
	if err := r.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	pause(ctx, d)
	return errors.Join(r.alive(), r.cmd.Process.Signal(syscall.SIGCONT))
}
