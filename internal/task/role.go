package task

// Role is the part that a model plays in a task.
type Role string

// The roles.
const (
	Coder      Role = "coder"
	Gatekeeper Role = "gate"
	// Architect and Reviewer work before and after the coder, under --multi-agent.
	Architect Role = "architect"
	Reviewer  Role = "reviewer"
	Planner   Role = "planner"
	// StandIn is the ledger's name for the fallback agent as a coder.
	StandIn Role = "fallback"
	// Reproducer and Replayer are the ledger's names for belay task reproduce and replay.
	Reproducer Role = "reproduce"
	Replayer   Role = "replay"
)

// Phase is the step that an attempt is in.
type Phase string

// The phases.
const (
	Working   Phase = "working"
	Checking  Phase = "checking"
	Guarding  Phase = "guarding"
	Reviewing Phase = "reviewing"
	// Blocked and Publishing follow a stored verdict.
	Blocked    Phase = "blocked"
	Publishing Phase = "publishing"
	SettingUp  Phase = "setting up"
	// Queued is the wait for a turn to merge.
	Queued  Phase = "queued"
	Merging Phase = "merging"
	// Delayed is a wait: between two attempts, or for a provider or a remote.
	Delayed Phase = "waiting"
)
