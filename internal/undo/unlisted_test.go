package undo_test

import (
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/undo"
)

func TestUndoSeesWhatGitNoLongerKnows(t *testing.T) {
	const (
		other  = "git worktree add -q ../other; put ../other/a.txt edit"
		forget = "; rm -rf .git/worktrees"
		moved  = "git update-ref refs/remotes/origin/old HEAD; git reflog expire --expire=now --all"
	)
	for name, c := range map[string]struct{ setUp, agent, user, query, want string }{
		"a worktree that was reset":        {other, "git -C ../other reset -q --hard" + forget, "", "cat ../other/a.txt; git -C ../other branch --show-current", "edit other"},
		"and edited since":                 {other, "git -C ../other reset -q --hard" + forget, "put ../other/a.txt later", "cat ../other/a.txt", "later"},
		"a worktree that was added":        {"", "git worktree add -q ../added" + forget, "", "ls ..", "repo"},
		"and worked in since":              {"", "git worktree add -q ../added" + forget, "put ../added/new later", "cat ../added/new", "later"},
		"another directory in its place":   {other + "; mkdir ../mine; put ../mine/a.txt mine", "rm -rf ../other" + forget, "mv ../mine ../other", "cat ../other/a.txt", "mine"},
		"a stray whose modes were changed": {other + forget + "; sleep 0.1", "chmod -R g+w ../other", "", "cat ../other/a.txt", "edit"},
		"a stray from before":              {other + forget + "; sleep 0.1", "put b.txt agent", "", "ls ..", "other repo"},
		"the mode of a committed file":     {"chmod 600 .env", "git add -f .env; git commit -qm env; rm .env; git checkout -q .env", "", "ls -l .env | cut -c1-10", "-rw-------"},
		"a tracking ref with no remote":    {"", moved, "", "git branch -r", ""},
		"one that may have been pushed":    {"git remote add origin /nowhere", moved, "", "git branch -r", "origin/old"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.Sh(prelude + c.setUp)
			span := s.turn(c.agent)
			time.Sleep(20 * time.Millisecond) // A file's time lags behind the clock.
			s.Sh(prelude + c.user)
			_, err := s.operation(undo.Undo, span).Do(t.Context())
			s.must(err)
			if got := strings.Join(strings.Fields(s.Sh(c.query)), " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
