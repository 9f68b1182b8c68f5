package devstack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// StartNATSProgram runs a nats-server program, which may be of any version, with its streams in dir.
func StartNATSProgram(program, dir string) (*NATS, error) {
	port, err := choosePort(0)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	n := &NATS{program: program, options: &server.Options{Port: port, StoreDir: dir}}
	if err := n.Start(); err != nil {
		return nil, err
	}
	return n, nil
}

func (n *NATS) startProgram() (err error) {
	if n.child.running() {
		return nil
	}
	dir := n.options.StoreDir
	cmd := exec.Command(n.program, "--jetstream", "--store_dir", dir,
		"--addr", loopback, "--port", strconv.Itoa(n.options.Port))
	if n.child, err = startProcess(cmd, filepath.Join(dir, "nats.log"), syscall.SIGKILL); err == nil {
		err = n.child.waitReady(context.Background(), func(context.Context) error {
			conn, err := nats.Connect(n.URL())
			if err == nil {
				conn.Close()
			}
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("start %s in %s: %w", n.program, dir, err)
	}
	return nil
}
