package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// process is one "reaper run".
type process struct {
	cmd     *exec.Cmd
	logPath string
	listen  string
	stop    context.CancelFunc
	done    chan struct{}
}

// command prepares a child that ends with the benchmark. It inherits no setting
// or credential, which could point it at the user's own servers; only the Go
// runtime's variables pass, for tuning.
func (b *bench) command(ctx context.Context, env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"PATH", "GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"}, name)
	})
	cmd.Env = slices.Concat(inherited, []string{"HOME=" + b.root}, env)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (b *bench) startReaper(ctx context.Context, program, logPath string, env, args []string) (*process, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &process{logPath: logPath, listen: free.Addr().String(), done: make(chan struct{})}
	if err := free.Close(); err != nil {
		return nil, err
	}
	output, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	ctx, p.stop = context.WithCancel(ctx)
	p.cmd = b.command(ctx, env, program, slices.Concat([]string{"run", "--http.listen", p.listen}, args)...)
	p.cmd.Stdout, p.cmd.Stderr = output, output
	p.cmd.Cancel = func() error { return p.cmd.Process.Signal(syscall.SIGTERM) }
	p.cmd.WaitDelay = 15 * time.Second
	if err := p.cmd.Start(); err != nil {
		p.stop()
		return nil, fmt.Errorf("start Reaper: %w", err)
	}
	go func() {
		_ = p.cmd.Wait() // alive reports an early end
		close(p.done)
	}()
	return p, nil
}

func (p *process) alive() error {
	select {
	case <-p.done:
		return fmt.Errorf("reaper ended early (%s)", p.cmd.ProcessState)
	default:
		return nil
	}
}

func (p *process) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	client := http.Client{Timeout: 5 * time.Second}
	return await(ctx, "reaper to be ready", func() (bool, error) {
		response, err := client.Get("http://" + p.listen + "/readyz")
		if err != nil {
			return false, p.alive()
		}
		return response.StatusCode == http.StatusOK, response.Body.Close()
	})
}

// showTrouble prints the last lines of the log that are more than information.
func (p *process) showTrouble() {
	text, err := os.ReadFile(p.logPath)
	if err != nil {
		log.Print(err)
	}
	lines := slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return line == "" || strings.Contains(line, `"level":"info"`)
	})
	for _, line := range lines[max(0, len(lines)-10):] {
		log.Print("  reaper: ", line)
	}
}
