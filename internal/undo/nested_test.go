package undo_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/undo"
)

func TestUndoTakesBackWhatHappenedInANestedRepository(t *testing.T) {
	const (
		nest   = "git init -q -b main n; put n/f mine; git -C n add f; git -C n commit -qm mine; git -C n branch side"
		commit = "put n/f agent; git -C n commit -qam agent"
		onSide = "git -C n checkout -q side; git -C n commit -q --allow-empty -m user; git -C n checkout -q main"
		query  = "cat n/f; git -C n branch --show-current; git -C n status -s; git -C n for-each-ref --format='%(subject)' refs/heads"
	)
	for name, c := range map[string]struct{ before, agent, after, want string }{
		"a commit":                                 {"", commit, "", "mine main mine mine"},
		"an amended commit":                        {"", commit + " --amend", "", "mine main mine mine"},
		"a commit on another branch":               {"", "git -C n checkout -q side; " + commit, "", "mine main mine agent"},
		"a pushed commit":                          {"", commit + "; git -C n update-ref refs/remotes/origin/main HEAD", "", "mine agent mine"},
		"a branch that another worktree has since": {"", commit, "git -C n checkout -q --detach; git -C n worktree add -q ../../w main", "mine agent mine"},
		"a commit that was set aside":              {"", commit, "git -C n checkout -q --detach HEAD~", "mine main mine mine"},
		"a branch that the user moved earlier":     {onSide, commit, "", "mine main mine user"},
		"the removal of such a branch":             {onSide, "rm -rf n", "", "mine main mine user"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.Sh(prelude + nest)
			s.turn("true")
			s.Sh(prelude + c.before)
			span := s.turn(c.agent)
			s.Sh(prelude + c.after)
			was := s.Sh("if test -d n; then " + query + "; fi")
			result, err := s.operation(undo.Undo, span).Do(t.Context())
			s.must(err)
			if got := strings.Join(strings.Fields(s.Sh(query)), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			_, err = s.operation(undo.Redo, result.Span).Do(t.Context())
			s.must(err)
			if got := s.Sh("if test -d n; then " + query + "; fi"); got != was {
				t.Errorf("after the redo: %q, want %q", got, was)
			}
		})
	}
}

func TestUndoKeepsTheUsersCommitsInANestedRepository(t *testing.T) {
	const (
		nest = "git init -q -b main n; git -C n commit -q --allow-empty -m mine"
		user = "git -C n commit -q --allow-empty -m user"
	)
	for name, c := range map[string]struct{ between, after, want string }{
		"none":              {"", "", "mine"},
		"between two turns": {user, "", "user first mine"},
		"after them":        {"", user, "user second first mine"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.Sh(nest)
			first := s.turn("git -C n commit -q --allow-empty -m first")
			s.Sh(prelude + c.between)
			operation := s.operation(undo.Undo, first, s.turn("git -C n commit -q --allow-empty -m second"))
			s.Sh(prelude + c.after)
			if _, err := operation.Do(t.Context()); errors.Is(err, undo.ErrConflict) != (name != "none") {
				t.Fatalf("the first undo says: %v", err)
			} else if err != nil {
				operation.Force = true
				_, err = operation.Do(t.Context())
				s.must(err)
			}
			if got := strings.Join(strings.Fields(s.Sh("git -C n log --format=%s main")), " "); got != c.want {
				t.Errorf("main has %q, want %q", got, c.want)
			}
		})
	}
}

func TestUndoLeavesAFileThatALaterTaskHasPutOutOfSight(t *testing.T) {
	s := newScene(t)
	first, second := s.turn("put one agent"), s.turn("git -C secrets init -q; put two agent")
	_, err := s.operation(undo.Undo, first, second).Do(t.Context())
	s.must(err)
	if got := strings.TrimSpace(s.Sh("git status -s; cat secrets/key.pem")); got != "key" {
		t.Errorf("got %q, want a clean tree and the ignored file", got)
	}
}

func TestUndoChangesNothingWhileANestedBranchIsLocked(t *testing.T) {
	s := newScene(t)
	s.Sh("git init -q -b main n; git -C n commit -q --allow-empty -m mine")
	operation := s.operation(undo.Undo, s.turn("put b.txt agent; git -C n commit -q --allow-empty -m agent"))
	s.Sh("touch n/.git/refs/heads/main.lock")
	if _, err := operation.Do(t.Context()); err == nil || !strings.Contains(err.Error(), "git is locked") {
		t.Errorf("got %v, want a refusal", err)
	}
	if got := strings.TrimSpace(s.Sh("cat b.txt")); got != "agent" {
		t.Errorf("b.txt is %q after the refusal", got)
	}
}
