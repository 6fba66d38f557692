package task

import "fmt"

// Pause is a run's stop for something that only a person can settle.
// It is an error too, so that it can be returned from wherever it is found.
type Pause struct {
	Reason   PauseReason `json:"reason"`
	Detail   string      `json:"detail"`
	TaskID   ID          `json:"task_id,omitempty"`
	Remedies []Remedy    `json:"remedies"`
}

func (p *Pause) Error() string { return p.Detail }

// Pausef returns a pause for a task or, with 0, for the whole project.
func (r PauseReason) Pausef(id ID, format string, args ...any) *Pause {
	return &Pause{Reason: r, TaskID: id, Detail: fmt.Sprintf(format, args...)}
}

// Offer adds remedies to the pause, and returns it.
func (p *Pause) Offer(remedies ...Remedy) *Pause {
	p.Remedies = append(p.Remedies, remedies...)
	return p
}

// ThenRun adds remedies, and after them the one that goes on with the run.
func (p *Pause) ThenRun(remedies ...Remedy) *Pause {
	return p.Offer(remedies...).Offer(Run.With().To("then go on"))
}

// PauseReason is the kind of a pause. Its value is shown to people as it is.
type PauseReason string

// The reasons for a pause.
const (
	BadSettings         PauseReason = "the settings need attention"
	BadLogin            PauseReason = "bad login"
	BadModel            PauseReason = "the provider refuses the model or the account"
	ProviderDown        PauseReason = "provider unavailable"
	ReviewerDown        PauseReason = "the reviewer is unavailable"
	NoCredit            PauseReason = "the account has no credit left"
	FailingAlike        PauseReason = "tasks fail alike"
	CheckCannotRun      PauseReason = "the check cannot run"
	OutOfTokens         PauseReason = "token limit reached"
	OutOfTime           PauseReason = "time limit reached"
	OverBudget          PauseReason = "cost limit reached"
	LeftUncommitted     PauseReason = "work left uncommitted"
	LeftUnfinished      PauseReason = "turns left unfinished"
	WorkInTheWay        PauseReason = "unfinished work in the way"
	HalfSetAside        PauseReason = "a task is half set aside"
	GitLocked           PauseReason = "git is locked"
	RepositoryGone      PauseReason = "the repository is gone"
	RepositoryReplaced  PauseReason = "the repository was removed or replaced"
	UnseenSettings      PauseReason = "a task has changed git's settings"
	HalfUndone          PauseReason = "an undo is unfinished"
	RepositoryUnusable  PauseReason = "the repository cannot be used"
	OnAnotherBranch     PauseReason = "another branch is checked out"
	OnTasksBranch       PauseReason = "a task's branch is checked out"
	DependencyElsewhere PauseReason = "a dependency is on another branch"
	ResultElsewhere     PauseReason = "a task's result is on another branch"
	BranchBehind        PauseReason = "a pull request's branch is not up to date"
	RejectedElsewhere   PauseReason = "another project has rejected a commit"
	TargetGone          PauseReason = "the target branch is gone"
	CannotSwitch        PauseReason = "the task's branch cannot be checked out"
	NoWorktree          PauseReason = "no worktree could be made"
	WorktreeSetupFailed PauseReason = "the worktree's set-up failed"
	NeedsSandbox        PauseReason = "a task needs its sandbox"
	BeganOnHost         PauseReason = "unfinished work on the host"
	BeganInSandbox      PauseReason = "unfinished work in a sandbox"
	SandboxUnusable     PauseReason = "the sandbox cannot run"
	SandboxSetupFailed  PauseReason = "the sandbox's set-up failed"
	SandboxLacksProgram PauseReason = "the sandbox lacks a program"
	BackendUnavailable  PauseReason = "the fleet cannot run the task"
)
