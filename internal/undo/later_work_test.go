package undo_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
)

func TestUndoKeepsWhatTheUserHasDoneSince(t *testing.T) {
	const push = "git update-ref -m 'update by push' refs/remotes/origin/main HEAD"
	const commit = "sed -i.bak 's/^2$/agent/' a.txt; rm a.txt.bak; git commit -qam agent"
	for name, c := range map[string]struct{ agent, user, query, want string }{
		"another line of a file":   {"sed -i.bak 's/^2$/agent/' a.txt", "echo user >> a.txt", "sed -n '2p;$p' a.txt", "2 user"},
		"an edit on a commit":      {commit, "echo user >> a.txt", "git log --format=%s; git status -s; sed -n '2p;$p' a.txt", "second first M a.txt 2 user"},
		"a commit on a commit":     {commit, "put c c; git add c; git commit -qm user", "git log -3 --format=%s; sed -n 2p a.txt; cat c", `Revert "a turn" user agent 2 c`},
		"a pushed commit":          {commit + "; " + push, "", "git log -2 --format=%s; git log -1 --format=%s origin/main; sed -n 2p a.txt", `Revert "a turn" agent agent 2`},
		"a commit pushed since":    {commit, push, "git log -2 --format=%s", `Revert "a turn" agent`},
		"a rewritten history":      {"git reset -q --hard HEAD~", "put c c; git add c; git commit -qm user", "git log --format=%s | grep -c second; cat b.txt c", "1 more c"},
		"a squash merge":           {"git checkout -q -b work; " + commit, "git checkout -q main; git merge -q --squash work; git commit -qm squash", "sed -n 2p a.txt; git log -1 --format=%s", `2 Revert "a turn"`},
		"another branch":           {commit, "git checkout -q topic", "git branch --show-current; git status -s; git log -1 --format=%s main", "topic second"},
		"a stash":                  {"put b.txt agent; git stash -q -m agent", "put b.txt user; git stash -q -m user", "git stash list --format=%s", "On main: user"},
		"a setting":                {"git config alias.a agent", "git config alias.u user", "git config --get-regexp alias", "alias.u user"},
		"a line in info/exclude":   {"echo agent >> .git/info/exclude", "echo user >> .git/info/exclude", "cat .git/info/exclude", "user"},
		"a new file beside a loss": {"rm -r secrets", "put secrets/new new", "cat secrets/*", "key new"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			span := s.turn(c.agent)
			s.Sh(prelude + c.user)
			_, err := s.operation(undo.Undo, span).Do(t.Context())
			s.must(err)
			if got := strings.Join(strings.Fields(s.Sh(c.query)), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAConflictChangesNothingUnlessForced(t *testing.T) {
	for name, c := range map[string]struct{ agent, user, conflict string }{
		"the same line":          {"put b.txt agent", "put b.txt user", "b.txt"},
		"a committed line":       {"put b.txt agent; git commit -qam agent", "put b.txt user; git commit -qam user", "b.txt"},
		"an ignored file":        {"rm .env", "put .env KEY=2", ".env"},
		"a file for a directory": {"rm -r secrets", "put secrets user", "secrets"},
		"a branch":               {"git branch -D topic", "git branch topic", "topic"},
		"a setting":              {"git config alias.a agent", "git config alias.a user", "alias.a"},
		"a hook":                 {"put .git/hooks/pre-push agent", "put .git/hooks/pre-push user", ".git/hooks/pre-push"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			operation := s.operation(undo.Undo, s.turn(c.agent))
			s.Sh(prelude + c.user)
			was := fingerprint(t, s.Repo)
			result, err := operation.Do(t.Context())
			if !errors.Is(err, undo.ErrConflict) || !slices.Equal(result.Conflicts, []text.Raw{text.Raw(c.conflict)}) {
				t.Fatalf("got %+v and %v, want a conflict in %s", result, err, c.conflict)
			}
			if lines := differences(was, fingerprint(t, s.Repo)); lines != nil {
				t.Fatalf("the refusal changed %q", lines)
			}
			operation.Force = true
			result, err = operation.Do(t.Context())
			s.must(err)
			if differences(was, fingerprint(t, s.Repo)) == nil {
				t.Fatal("--force changed nothing")
			}
			_, err = s.operation(undo.Redo, result.Span).Do(t.Context())
			s.must(err)
			if lines := differences(was, fingerprint(t, s.Repo)); lines != nil {
				t.Errorf("the redo did not bring back %q", lines)
			}
		})
	}
}

func TestFinishingKeepsWhatTheUserDidAfterTheKill(t *testing.T) {
	s := newScene(t)
	operation := s.operation(undo.Undo, s.turn("put b.txt agent; put run.sh agent"))
	operation.Record = func(*undo.Span) error { return errors.New("cut off") }
	if _, err := operation.Do(t.Context()); err == nil {
		t.Fatal("the undo was not cut off")
	}
	s.Sh(prelude + "put b.txt user; put mine mine; git branch mine")
	operation.Record = nil
	if _, err := operation.Finish(t.Context()); !errors.Is(err, undo.ErrConflict) {
		t.Fatalf("got %v, want a conflict", err)
	}
	s.Sh(prelude + "put b.txt agent")
	result, err := operation.Finish(t.Context())
	s.must(err)
	_, err = s.operation(undo.Redo, result.Span).Do(t.Context())
	s.must(err)
	if got := strings.Fields(s.Sh("cat b.txt run.sh mine; git branch --list mine")); !slices.Equal(got, []string{"agent", "agent", "mine", "mine"}) {
		t.Errorf("after the redo: %q", got)
	}
}
