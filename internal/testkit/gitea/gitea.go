// Package gitea runs a real forge for a test: Gitea from .tools, on loopback,
// with SQLite and no way out to the network.
package gitea

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/servers"
	"github.com/belay-run/belay/internal/testkit/tools"
)

const settings = `RUN_MODE = prod
WORK_PATH = %s
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = true
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`

// nobody is the user that runs the server when the test is root, which Gitea refuses.
const nobody = 65534

// Server is a running Gitea.
type Server struct {
	// URL has no slash at its end.
	URL string

	t           testing.TB
	binary, dir string
	admin       User
}

// Start returns once a new, empty server answers, and stops it when the test
// ends. Without the program the test is skipped, or in CI fails.
// Any extra lines are added to its app.ini.
func Start(t testing.TB, extra ...string) *Server {
	t.Helper()
	installed := tools.Require(t, tools.Gitea)
	s := &Server{t: t, admin: User{Name: "overseer", Password: rand.Text()}}
	// t.TempDir lies in a directory that only the test's user may enter.
	dir, err := os.MkdirTemp("", "belay-gitea-")
	s.check(err)
	t.Cleanup(func() { s.check(os.RemoveAll(dir)) })
	s.dir, s.binary = dir, filepath.Join(dir, "gitea")
	// The server's user may be shut out of the checkout too, so it runs a copy. Another
	// process writes it: a descriptor inherited by a parallel test's fork would keep it busy.
	if out, err := exec.Command("install", "-m", "755", installed, s.binary).CombinedOutput(); err != nil {
		t.Fatalf("copy gitea: %v\n%s", err, out)
	}
	s.check(s.configure(extra))
	s.run("migrate")
	s.run("admin", "user", "create", "--admin", "--username", s.admin.Name, "--password", s.admin.Password,
		"--email", s.admin.Name+"@example.invalid", "--must-change-password=false")
	s.serve()
	return s
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("gitea: %v", err)
	}
}

func (s *Server) configure(extra []string) error {
	port := servers.ReservePort(s.t)
	s.URL = fmt.Sprintf("http://127.0.0.1:%d", port)
	file := filepath.Join(s.dir, "app.ini")
	ini := fmt.Sprintf(settings, s.dir, port, s.URL) + strings.Join(extra, "\n")
	err := os.WriteFile(file, []byte(ini), 0o600)
	if os.Geteuid() == 0 {
		err = errors.Join(err, os.Chown(s.dir, nobody, nobody), os.Chown(file, nobody, nobody))
	}
	return err
}

func (s *Server) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.binary, append(args, "--config", filepath.Join(s.dir, "app.ini"))...)
	cmd.Dir = s.dir
	cmd.Env = []string{"HOME=" + s.dir, "TMPDIR=" + s.dir, "USER=gitea", "GITEA_WORK_DIR=" + s.dir, "PATH=" + filepath.Dir(s.binary) + ":/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return cmd
}

func (s *Server) run(args ...string) {
	s.t.Helper()
	if out, err := s.command(args...).CombinedOutput(); err != nil {
		s.t.Fatalf("gitea %s: %v\n%s", args[0], err, out)
	}
}

func (s *Server) serve() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "web.log"))
	s.check(err)
	cmd := s.command("web")
	cmd.Stdout, cmd.Stderr = log, log
	s.check(errors.Join(cmd.Start(), log.Close()))
	ended := make(chan string, 1)
	go func() { ended <- fmt.Sprint(cmd.Wait()) }()
	s.t.Cleanup(func() {
		if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); !errors.Is(err, syscall.ESRCH) {
			s.check(err)
		}
		s.t.Log("gitea ended:", <-ended)
	})
	for deadline := time.Now().Add(2 * time.Minute); len(ended) == 0 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if err = s.Call(s.admin, http.MethodGet, "/user", nil, nil); err == nil {
			return
		}
	}
	said, readErr := os.ReadFile(log.Name())
	s.t.Fatalf("gitea did not come up: %v\n%s", errors.Join(err, readErr), said)
}
