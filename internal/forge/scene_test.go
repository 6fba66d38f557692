package forge_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

const (
	owner  = forgetest.Owner
	writer = forgetest.Writer
	robot  = forgetest.Robot
	reader = forgetest.Reader
)

// scene is a forge, the robot's API for it, and a clone.
type scene struct {
	forgetest.Forge
	t     *testing.T
	api   forge.API
	clone *gittest.Repo
}

func newScene(t *testing.T, f forgetest.Forge) *scene {
	s := &scene{Forge: f, t: t, clone: gittest.New(t)}
	s.api = s.connect(robot, f.Settings())
	s.clone.Git("fetch", "--quiet", string(f.Remote(robot)), "main:refs/remotes/origin/main")
	return s
}

func (s *scene) connect(who forge.Login, settings forge.Settings) forge.API {
	s.t.Setenv(s.Token(who))
	return must(forge.Find(s.t.Context(), s.Remote(who), settings))(s.t)
}

// branch pushes a new branch from main, with a file that has the branch's name and three lines.
func (s *scene) branch(name string) git.OID {
	s.clone.Git("checkout", "--quiet", "-B", name, "origin/main")
	return s.push(name, name+".txt", "one\ntwo\nthree\n")
}

// push commits a file to a branch that exists in the clone.
func (s *scene) push(branch, file, content string) git.OID {
	s.clone.Git("checkout", "--quiet", branch)
	s.clone.Write(file, content)
	commit := s.clone.Commit("Change " + file)
	s.clone.Git("push", "--quiet", string(s.Remote(robot)), branch)
	return git.OID(commit)
}

// propose opens a pull request for a new branch.
func (s *scene) propose(branch string) (forge.Number, git.OID) {
	commit := s.branch(branch)
	return s.open(s.api, branch), commit
}

func (s *scene) open(api forge.API, branch string) forge.Number {
	s.t.Helper()
	return forge.Number(must(api.Open(s.t.Context(), forge.Request{Head: branch, Base: "main", Title: branch, Body: "First."}))(s.t).Number)
}

func (s *scene) pull(number forge.Number) forge.Pull {
	s.t.Helper()
	return must(s.api.Pull(s.t.Context(), number))(s.t)
}

func (s *scene) discussion(number forge.Number) forge.Discussion {
	s.t.Helper()
	return must(s.api.Discussion(s.t.Context(), number))(s.t)
}

// comment returns the one that has a body.
func (s *scene) comment(number forge.Number, body string) forge.Comment {
	s.t.Helper()
	comments := s.discussion(number).Comments
	i := slices.IndexFunc(comments, func(each forge.Comment) bool { return each.Body == body })
	if i < 0 {
		s.t.Fatalf("no comment says %q: %+v", body, comments)
	}
	return comments[i]
}

// versions lists the open pull requests and the issues with the label "versioned".
func (s *scene) versions() map[forge.Number]string {
	s.t.Helper()
	versions := map[forge.Number]string{}
	for _, each := range slices.Concat(must(s.api.OpenPulls(s.t.Context()))(s.t), must(s.api.Labelled(s.t.Context(), "versioned"))(s.t)) {
		versions[each.Number] = each.Version
	}
	return versions
}

// quietVersions waits until two listings are the same.
func (s *scene) quietVersions() (versions map[forge.Number]string) {
	s.t.Helper()
	eventually(s.t, "two listings are the same", func() bool {
		before := versions
		versions = s.versions()
		return reflect.DeepEqual(before, versions)
	})
	return versions
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		succeeds(t, err)
		return value
	}
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
