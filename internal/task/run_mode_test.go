package task_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/task"
)

func TestARunGoesOnInTheLastMode(t *testing.T) {
	plain := task.RunMode{Jobs: 1}
	two := task.RunMode{Isolation: task.OwnWorktree, Jobs: 2}
	host := task.RunMode{Jobs: 1, ExecutorGiven: true}
	proposing := task.RunMode{Isolation: task.OwnBranch, Jobs: 1, PullRequest: true}
	bySettings := task.RunMode{Isolation: task.OwnWorktree, Jobs: 3, Executor: task.Sandbox}
	byFlag := task.RunMode{Isolation: task.OwnWorktree, Jobs: 1, Executor: task.Container, ExecutorGiven: true}
	for name, c := range map[string]struct {
		asked, last      task.RunMode
		chosen, isolates bool
		want             string
	}{
		"a bare run":                           {plain, proposing, false, false, "--git --pr"},
		"a shared tree is asked for each time": {plain, task.RunMode{Isolation: task.SharedTree, Jobs: 3}, false, false, ""},
		"a flag leaves the mode":               {two, proposing, true, false, "-j 2"},
		"a flag does not leave a sandbox":      {two, byFlag, true, false, "--executor container -j 2"},
		"nor does a change of the settings":    {plain, bySettings, false, false, "--executor sandbox -j 3"},
		"--executor host does":                 {host, byFlag, true, false, "--executor host"},
		"a flag outranks the settings":         {plain, byFlag, false, true, "--executor container"},
		"the settings choose their sandbox":    {plain, bySettings, false, true, "-j 3"},
		"the host does not outlast its flag":   {plain, host, false, true, "-j 1"},
	} {
		if got := strings.Join(c.asked.GoOn(c.last, c.chosen, c.isolates).Flags(), " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
