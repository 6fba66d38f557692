package task

import "strconv"

// RunMode is where a run's tasks work, and how their work lands.
type RunMode struct {
	// Isolation keeps tasks apart, and Jobs is how many run at a time.
	Isolation Isolation `json:"isolation,omitempty"`
	Jobs      int       `json:"jobs"`
	// Executor is where new tasks run. Unless ExecutorGiven, the settings say.
	Executor      Executor `json:"executor,omitempty"`
	ExecutorGiven bool     `json:"executor_given,omitempty"`
	// PullRequest merges the tasks into a new branch, and proposes that.
	PullRequest bool `json:"pull_request,omitempty"`
	// MultiAgent has an architect and a reviewer work before and after the coder.
	MultiAgent bool `json:"multi_agent,omitempty"`
	// OneOff marks a run of belay do or wrap, which is for one task that is no part of the project's list.
	OneOff bool `json:"one_off,omitempty"`
}

// Flags are those of belay run that choose the mode.
func (m RunMode) Flags() (flags []string) {
	if m.ExecutorGiven {
		flags = append(flags, "--executor", m.Executor.String())
	}
	jobs := []string{"-j", strconv.Itoa(m.Jobs)}
	switch impliesWorktrees := m.Executor != Host || m.PullRequest; {
	case m.Isolation == OwnBranch:
		flags = append(flags, "--git")
	case m.Isolation == SharedTree:
		flags = append(append(flags, "--shared-tree"), jobs...)
	case m.Isolation == OwnWorktree && (m.Jobs > 1 || !impliesWorktrees):
		flags = append(flags, jobs...)
	}
	if m.PullRequest {
		flags = append(flags, "--pr")
	}
	if m.MultiAgent {
		flags = append(flags, "--multi-agent")
	}
	return flags
}

// GoOn is the mode of a run that follows last, which left tasks unfinished. m has what the flags
// ask for, and chosen says that one of them chooses a mode. isolates says that the settings choose a sandbox.
// Whatever else the flags say, only --executor leads out of a sandbox.
func (m RunMode) GoOn(last RunMode, chosen, isolates bool) RunMode {
	// Tasks in a shared tree are not checked, so that has to be asked for each time.
	if !chosen && last.Isolation != SharedTree {
		m.Isolation, m.Jobs, m.PullRequest = last.Isolation, last.Jobs, last.PullRequest
	}
	if m.ExecutorGiven {
		return m
	}
	if last.Executor != Host && (last.ExecutorGiven || !isolates) {
		m.Executor, m.ExecutorGiven = last.Executor, true
	} else if !chosen && isolates {
		// The settings' sandbox holds again, and works only with worktrees.
		m.Isolation = OwnWorktree
	} else if !chosen {
		m.Executor, m.ExecutorGiven = last.Executor, last.ExecutorGiven
	}
	return m
}
