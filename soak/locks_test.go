package soak

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/crash"
)

// agentsGit is one of the agent's git commands, as its journal has it.
type agentsGit struct{ gitDir, branch, verb string }

// cutOff returns the commands that the agent entered and never left.
func (e *evidence) cutOff() (gits []agentsGit) {
	for _, words := range e.entries("entered") {
		gits = append(gits, agentsGit{words[0], words[1], words[2]})
	}
	for _, words := range e.entries("left") {
		i := slices.Index(gits, agentsGit{words[0], words[1], words[2]})
		gits = slices.Delete(gits, i, i+1)
	}
	return gits
}

// otherRefs has the ref that one of the agent's commands moves, where that is not its branch.
var otherRefs = map[string]string{"push": "refs/remotes/origin/main", "switch": "refs/heads/side"}

// takes reports whether the command can have made a lock: one on a ref that it moves, or in its own worktree or a submodule of that.
func (g agentsGit) takes(lock, commonDir string) bool {
	file := strings.TrimSuffix(lock, ".lock")
	if name, _ := strings.CutPrefix(file, commonDir+"/"); strings.HasPrefix(name, "refs/") {
		return name == g.branch || name == otherRefs[g.verb]
	} else if name == "config" || name == "packed-refs" {
		return false
	}
	return filepath.Dir(file) == g.gitDir || strings.HasPrefix(file, g.gitDir+"/modules/")
}

// locks returns git's locks in the repository. Belay removes those in the vault itself.
func (s *scene) locks() (locks []string) {
	s.Helper()
	s.check(filepath.WalkDir(s.path("repo/.git"), func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".lock") {
			locks = append(locks, path)
		}
		return err
	}))
	return locks
}

// removeAgentsLocks does as the user is told, where the watchdog or recovery has ended an agent's git in the instant
// between making a lock and noting it for removal. It reports whether it did. Any other lock is belay's fault, and then all stay.
func (s *scene) removeAgentsLocks() bool {
	s.Helper()
	if !s.hadKill || !strings.Contains(s.lastWords(), ".lock") {
		return false
	}
	locks, gits := s.locks(), s.gather().cutOff()
	for _, lock := range locks {
		if !slices.ContainsFunc(gits, func(g agentsGit) bool { return g.takes(lock, s.path("repo/.git")) }) {
			return false
		}
	}
	for _, lock := range locks {
		s.Logf("the user removes %s", lock)
		s.check(os.Remove(lock))
	}
	return len(locks) > 0
}

// diesInCommit is a first turn in which belay dies, and so does the agent's git while it holds its locks.
const diesInCommit = `write work; git add $dir
	if [ $BELAY_ATTEMPT = 1 ]; then git -c core.hooksPath="$STAGE/hooks" commit -qm 'Task 1' || sleep 600; fi; commit`

var withDeadlyHook = scenario{
	name: "deadly-hook", ends: "done", merges: true,
	setUp: `clean_tree; belay task add Work; mkdir "$STAGE/hooks"; hook=$STAGE/hooks/reference-transaction
		printf '#!/bin/sh\n%s\n' '[ $1 = prepared ] || exit 0; kill -9 $PPID; ` + killsBelay + `' >"$hook"; chmod +x "$hook"`,
}

func TestUserRemovesTheLockOfAnAgentThatWasCutOff(t *testing.T) {
	s, run := scripted(t, withDeadlyHook, diesInCommit), belay("run -j 2")
	s.play([]step{run.exiting(killed)})
	// Once the watchdog has ended the agent, recovery has nothing to tell of it.
	if !s.outwaitProcesses() {
		t.Fatal("the agent outlived belay")
	}
	s.goOn(run, false)
	s.matches(s.log.String(), `(?s)git is locked.*refs/heads/belay/task-1-work\.lock`)
	s.verify()
}

func TestAnyOtherLockFailsTheTrial(t *testing.T) {
	t.Parallel()
	const tasksBranch = "refs/heads/belay/task-1-work"
	for name, tt := range map[string]struct {
		turn, locked string
		// point is where belay dies, unless the turn kills it.
		point crash.Point
	}{
		"the turn had finished":      {turn: commitsWork, locked: tasksBranch, point: crash.WorkEnded},
		"the agent was not in git":   {turn: commitsWork + "; " + once(killsBelay+"; sleep 600"), locked: tasksBranch},
		"only belay locks that ref":  {turn: diesInCommit, locked: "refs/heads/main"},
		"the index is another one's": {turn: diesInCommit, locked: "index"},
	} {
		t.Run(name, func(t *testing.T) {
			s, run := scripted(t, withDeadlyHook, tt.turn), belay("run -j 2")
			if tt.point != "" {
				s.diesIn(run, tt.point)
			} else {
				s.play([]step{run.exiting(killed)})
			}
			s.sh("touch .git/" + tt.locked + ".lock")
			s.matches(s.gives(run.script, 3), `(?s)git is locked.*\.lock`)
			if s.removeAgentsLocks() {
				t.Error("the lock was taken for the agent's")
			}
			s.sh("test -e .git/" + tt.locked + ".lock")
		})
	}
}
