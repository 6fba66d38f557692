package task

// Remedy is something that a person can do to move on. A front end turns it into a command line.
// The zero value says that nothing needs doing.
type Remedy struct {
	Action   Action     `json:"action,omitempty"`
	Task     ID         `json:"task,omitempty"`
	Decision DecisionID `json:"decision,omitempty"`
	Args     []string   `json:"args,omitempty"`
	// Purpose says what it is for, such as "see why".
	Purpose string `json:"purpose,omitempty"`
	// Then must follow it at once.
	Then *Remedy `json:"then,omitempty"`
}

// To returns the remedy with a purpose.
func (r Remedy) To(purpose string) Remedy {
	r.Purpose = purpose
	return r
}

// AndRun returns the remedy, followed by the run that it clears the way for.
func (r Remedy) AndRun() Remedy {
	r.Then = new(Run.With())
	return r
}

// Action is the kind of a remedy.
type Action string

// For returns the remedy that takes the action on a task.
func (a Action) For(id ID, args ...string) Remedy { return Remedy{Action: a, Task: id, Args: args} }

// With returns the remedy that takes the action on the project.
func (a Action) With(args ...string) Remedy { return Remedy{Action: a, Args: args} }

// These actions are on one task. The comments name their arguments.
const (
	RunTask          Action = "run_task"
	RunTaskOn        Action = "run_task_on" // an executor
	RestartOnHost    Action = "restart_on_host"
	ResetTask        Action = "reset"
	AnswerTask       Action = "answer"
	TellTask         Action = "tell"
	ShowTask         Action = "show_task"
	AcceptTask       Action = "accept"
	SkipTask         Action = "skip"
	SetAside         Action = "set_aside"
	Disown           Action = "disown" // paths
	EditDependencies Action = "edit_dependencies"
	EditCheck        Action = "edit_check"
	ShowLog          Action = "show_log"
	ShowTaskIn       Action = "show_task_in" // the directory of its project
	RetryReview      Action = "retry_review"
	PullAndRetry     Action = "pull_and_retry"
	Overrule         Action = "overrule"
	OpenPullRequest  Action = "open_pull_request"
)

// These actions are on one decision.
const (
	ShowDecision    Action = "show_decision"
	RecoverDecision Action = "recover_decision"
	RetryDecision   Action = "retry_decision"
	DiscardDecision Action = "discard_decision"
)

// These actions are on the project.
const (
	Run            Action = "run"
	RunOn          Action = "run_on" // an executor
	RunWithBudget  Action = "run_with_budget"
	RunWithTokens  Action = "run_with_tokens"
	Wrap           Action = "wrap"   // the session's command
	RunIn          Action = "run_in" // a directory, and the rest of a command line
	ShowAllWays    Action = "show_all_ways"
	Doctor         Action = "doctor"
	ShowCost       Action = "show_cost"
	ShowSettings   Action = "show_settings"
	ChangeSetting  Action = "change_setting" // its name and its value
	EnableGate     Action = "enable_gate"
	UndoRun        Action = "undo"
	ListDecisions  Action = "list_decisions"
	PruneWorktrees Action = "prune_worktrees"
	ShowSaved      Action = "show_saved"    // a ref
	BranchSaved    Action = "branch_saved"  // a ref
	Git            Action = "git"           // git's arguments
	OtherProgram   Action = "other_program" // a whole command line, such as an agent's for logging in
)

// Mendable is an error together with what a person can do about it.
type Mendable struct {
	Err    error
	Remedy Remedy
}

func (m Mendable) Error() string { return m.Err.Error() }
func (m Mendable) Unwrap() error { return m.Err }

// Mends attaches the remedy to err. A front end shows its purpose and its command after the error's message.
func (r Remedy) Mends(err error) error { return Mendable{Err: err, Remedy: r} }
