package devstack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
)

// postgresPlaces are where packages put the server's programs off the PATH.
// scripts/prerequisites.sh looks in the same places.
var postgresPlaces = []string{
	"/usr/lib/postgresql/*/bin",         // Debian, Ubuntu
	"/usr/pgsql-*/bin",                  // RHEL, Fedora
	"/usr/libexec/postgresql*",          // Alpine
	"/opt/homebrew/opt/postgresql*/bin", // Homebrew on Apple silicon
	"/usr/local/opt/postgresql*/bin",    // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/usr/local/pgsql/bin",
	"/opt/conda/bin",
}

// findPostgres returns the directory that holds the server's programs.
func findPostgres() (string, error) {
	var dirs []string
	if initdb, err := exec.LookPath("initdb"); err == nil {
		// The other programs lie beside the target of a link, not the link.
		if initdb, err = filepath.EvalSymlinks(initdb); err == nil {
			dirs = append(dirs, filepath.Dir(initdb))
		}
	}
	if prefix := os.Getenv("CONDA_PREFIX"); prefix != "" {
		dirs = append(dirs, filepath.Join(prefix, "bin"))
	}
	for _, pattern := range postgresPlaces {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			return "", err
		}
		slices.SortFunc(matches, func(a, b string) int { return majorVersion(b) - majorVersion(a) })
		dirs = append(dirs, matches...)
	}
	for _, dir := range dirs {
		// Client-only packages can have initdb without the server.
		if isProgram(filepath.Join(dir, "initdb")) && isProgram(filepath.Join(dir, "postgres")) {
			return dir, nil
		}
	}
	return "", errors.New("its programs initdb and postgres are not on the PATH or in the usual places; " +
		"install the PostgreSQL server package, or run scripts/demo.sh, which does")
}

var digits = regexp.MustCompile(`\d+`)

// majorVersion is the first number in dir, or 0 if it has none.
func majorVersion(dir string) int {
	version, _ := strconv.Atoi(digits.FindString(dir))
	return version
}

func isProgram(path string) bool {
	_, err := exec.LookPath(path)
	return err == nil
}

// postgresAccount returns who runs the server, which refuses to run as root.
// It is nil for an ordinary user, who runs it as themselves.
func postgresAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	// The postgres account comes last because it owns the system's databases.
	for _, name := range []string{"nobody", "postgres"} {
		account, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.Atoi(account.Uid)
		gid, gidErr := strconv.Atoi(account.Gid)
		if err := errors.Join(uidErr, gidErr); err != nil {
			return nil, fmt.Errorf("account %s: %w", name, err)
		}
		return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
	}
	return nil, errors.New(`it refuses to run as root, and there is no account "nobody" or "postgres" to run it as; ` +
		"run this as an ordinary user")
}

// spawn runs a program as the server's account. args is given the path by which
// that program reaches the cluster's directory.
func (p *Postgres) spawn(program string, args func(cluster string) []string) (*process, error) {
	cmd := exec.Command(program)
	cmd.Dir = "/"
	cmd.Env = append(environWithout("PG"), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: p.account}
	cluster := p.clusterDir()
	if p.account != nil {
		dir, err := os.Open(cluster)
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		cluster = shareDir(cmd, dir)
	}
	cmd.Args = append(cmd.Args, args(cluster)...)
	proc, err := startProcess(cmd, filepath.Join(p.dir, "postgres.log"), immediateShutdown)
	if p.account != nil && errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w; Postgres refuses to run as root, so user %d must be able to run it: "+
			"install it where every user can, or run this as an ordinary user", err, p.account.Uid)
	}
	return proc, err
}

// handOver gives path to the account that runs the server.
func (p *Postgres) handOver(path string) error {
	if p.account == nil {
		return nil
	}
	return os.Lchown(path, int(p.account.Uid), int(p.account.Gid))
}
