package salvage_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// maxFile is the tests' limit on a saved file, and oversize makes one beyond it.
const (
	maxFile  = 64 << 10
	oversize = "head -c 70000 /dev/zero >"
)

// TestMain gives the code under test a home of its own, and a git with no settings and no identity.
// The properties' defaults yield to the command line: -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	var err error
	for _, entry := range os.Environ() {
		if key, _, _ := strings.Cut(entry, "="); strings.HasPrefix(key, "GIT_") {
			err = errors.Join(err, os.Unsetenv(key))
		}
	}
	err = errors.Join(err, os.Setenv(gittest.Syncing, "0"))
	if format := gittest.RefFormat(); format != "" {
		err = errors.Join(err, os.Setenv("GIT_DEFAULT_REF_FORMAT", format))
	}
	home, homeErr := os.MkdirTemp("", "salvage-home-")
	if homeErr != nil {
		log.Fatal(homeErr)
	}
	if err := errors.Join(err,
		os.Setenv("HOME", home), os.Unsetenv("XDG_STATE_HOME"),
		gittest.InstallVaultCommand(home), os.Setenv("PATH", home+":"+os.Getenv("PATH")),
		os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull), os.Setenv("GIT_CONFIG_NOSYSTEM", "1"), os.Setenv("XDG_CONFIG_HOME", os.DevNull),
		flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", suite.Pick("6", "30")), flag.Set("rapid.nofailfile", "true"),
	); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := os.RemoveAll(home); err != nil {
		log.Fatal(err)
	}
}

// reporter is what testing.T and rapid.T share.
type reporter interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// project is a working tree, with room beside it for a trash directory and other repositories.
type project struct {
	t     reporter
	dir   string
	trash salvage.Trash
}

// committed starts most projects.
const committed = `git init -qb main; echo one >a; echo two >b; mkdir d; echo three >d/c; git add .; git commit -qm base
`

func newProject(t reporter, script string) *project {
	t.Helper()
	root, err := os.MkdirTemp("", "salvage-")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(root)) })
	p := &project{t: t, dir: filepath.Join(root, "project"), trash: salvage.NewTrash(filepath.Join(root, "trash"))}
	check(t, os.Mkdir(p.dir, 0o777))
	p.sh(script)
	return p
}

func check(t reporter, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// sh runs a script as the user, who has an identity, and returns its output.
func (p *project) sh(script string, args ...string) string {
	p.t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = p.dir, &stderr
	cmd.Env = append(os.Environ(), "TRASH="+string(p.trash), "GIT_ALLOW_PROTOCOL=file", "GIT_EDITOR=true", "GIT_OPTIONAL_LOCKS=0",
		// A newer git's maintenance goes on in the background, where its lock comes and goes under a test's eyes.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=maintenance.auto", "GIT_CONFIG_VALUE_0=false",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.Output()
	if err != nil {
		p.t.Fatalf("%s %q: %v\n%s%s", script, args, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

func (p *project) expect(script, want string, args ...string) {
	p.t.Helper()
	if got := p.sh(script, args...); got != want {
		p.t.Errorf("%s\nprinted %q\n   want %q", script, got, want)
	}
}

func (p *project) scan() *scan.State {
	p.t.Helper()
	repo, err := git.Open(p.t.Context(), p.dir)
	check(p.t, err)
	state, err := scan.Read(p.t.Context(), repo, nil)
	check(p.t, err)
	return state
}

func (p *project) request() salvage.Request {
	p.t.Helper()
	state := p.scan()
	return salvage.Request{State: state, Loose: salvage.AllStashes(state), Subject: "test", MaxFile: maxFile}
}

// save takes a snapshot and puts it on a recovery ref.
func (p *project) save(r salvage.Request) salvage.Snapshot {
	p.t.Helper()
	saved, err := salvage.Take(p.t.Context(), r)
	check(p.t, err)
	saved, err = salvage.Recover(p.t.Context(), saved, salvage.Scope{Run: 1, Task: 2})
	check(p.t, err)
	return saved
}

func (p *project) manifest(saved salvage.Snapshot) salvage.Manifest {
	p.t.Helper()
	manifest, err := salvage.Read(p.t.Context(), saved.Repo, saved.Commit)
	check(p.t, err)
	return manifest
}

// collect drops every object that no ref keeps, in the vault too.
func (p *project) collect() {
	p.t.Helper()
	p.sh("git reflog expire --expire=now --all; git gc -q --prune=now; git fsck --no-dangling")
	p.sh(gittest.CollectVault + "; git vault fsck --no-dangling")
}

func (p *project) door() salvage.Door {
	p.t.Helper()
	return salvage.Door{
		Request: p.request(), Scope: salvage.Scope{Run: 1}, Trash: p.trash,
		Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
	}
}

// change takes the plan that fill makes through door.
func (p *project) change(door salvage.Door, fill func(salvage.Plan)) error {
	p.t.Helper()
	plan, err := salvage.NewPlan(p.t.Context(), door.State.Repo, door.State.Head)
	check(p.t, err)
	fill(plan)
	opened, err := door.Open(p.t.Context(), plan.Paths())
	if err != nil {
		return err
	}
	return opened.Apply(p.t.Context(), plan)
}

func (p *project) restore(saved salvage.Snapshot) error {
	p.t.Helper()
	return p.change(p.door(), func(plan salvage.Plan) {
		for _, item := range p.manifest(saved).Items {
			plan.Put(item)
		}
	})
}

// discard resets every dirty path.
func (p *project) discard(door salvage.Door) error {
	p.t.Helper()
	return p.change(door, func(plan salvage.Plan) {
		for _, entry := range door.State.Entries {
			plan.Reset(entry.Path)
		}
	})
}

// picture describes each file and link by its path.
type picture map[string]string

// files is a picture of the directory, less the names that skip accepts.
func (p *project) files(skip func(path string) bool, describe func(fs.FileInfo) string) picture {
	p.t.Helper()
	files := picture{}
	check(p.t, filepath.Walk(p.dir, func(at string, info fs.FileInfo, err error) error {
		path := at[len(p.dir):]
		if err != nil || info.IsDir() || skip(path) {
			return err
		}
		var content []byte
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(at)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			var target string
			target, err = os.Readlink(at)
			content = []byte(target)
		}
		files[path] = fmt.Sprintf("%s %q", describe(info), content)
		return err
	}))
	return files
}

// work is what a restore must bring back: bytes, modes, links and the index.
func (p *project) work() picture {
	p.t.Helper()
	work := p.files(func(path string) bool { return strings.Contains(path+"/", "/.git/") },
		func(info fs.FileInfo) string { return info.Mode().String() })
	work["index"] = p.sh("git ls-files --stage")
	work["staged"] = p.sh("git diff --cached --raw --no-renames")
	return work
}

var objectName = regexp.MustCompile(`^([0-9a-f]{38,62}|pack-.*)$`)

// everything is what a snapshot must leave alone: every file and its time,
// those of git included, but for those that lead to the vault.
func (p *project) everything() picture {
	p.t.Helper()
	return p.files(func(path string) bool {
		return strings.Contains(path, "/.git/") && strings.Contains(path+"/", "/belay/")
	}, func(info fs.FileInfo) string {
		if strings.HasPrefix(info.Name(), "sharedindex.") {
			return "" // git touches it whenever it reads a split index.
		}
		if info.Mode().Perm()&0o222 == 0 && objectName.MatchString(info.Name()) {
			return "" // git touches an object that it was about to write again.
		}
		return fmt.Sprint(info.Mode(), info.ModTime())
	})
}

func (p *project) same(when string, got, want picture) {
	p.t.Helper()
	paths := maps.Clone(got)
	maps.Copy(paths, want)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if got[path] != want[path] {
			p.t.Errorf("%s, %q is\n%.900s\nwant\n%.900s", when, path, got[path], want[path])
		}
	}
}

// rerunUnprivileged runs a test again as nobody if this is root, who can read
// any file, and reports whether it did.
func rerunUnprivileged(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		return false
	}
	self, err := os.Executable()
	check(t, err)
	p := newProject(t, "chmod 777 .. .")
	p.sh(`cp "$1" test; chmod 755 test`, self)
	cmd := exec.Command("./test", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "HOME="+p.dir, "TMPDIR="+p.dir, "GOCOVERDIR="+p.dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("as an ordinary user: %v\n%s", err, out)
	}
	return true
}
