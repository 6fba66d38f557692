package record

import (
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Setting is the environment that a task ran in.
type Setting struct {
	Executor task.Executor `json:"executor"`
	// Image is as it was named, and ImageDigest what that stood for.
	Image       string `json:"image"`
	ImageDigest string `json:"image_digest"`
	// ImageID names it on the machine that it ran on.
	ImageID string `json:"image_id,omitempty"`
	// SpecHash is that of sandbox.yaml. It is "" on the host.
	SpecHash string `json:"spec_hash"`
}

// Floating reports whether the image's name may come to stand for another.
func (s Setting) Floating() bool { return s.Image != "" && !strings.Contains(s.Image, "sha256:") }

// BaseSource says how a task's base is known.
type BaseSource string

// The sources, most trusted first.
const (
	// Recorded was stored before the first turn.
	Recorded BaseSource = "recorded"
	// ForkPoint is where the task's commit left HEAD's history.
	ForkPoint BaseSource = "fork-point"
	// FirstParent is right only if the task made one commit, which nothing confirms.
	FirstParent BaseSource = "first-parent"
)

// Provenance is what a task's result came from.
type Provenance struct {
	// Attempt is the first that led to the result. It is 0 for work done elsewhere.
	Attempt int `json:"attempt"`
	// Config has the model that answered, where the agent says.
	agent.Config
	AgentVersion string `json:"agent_version"`
	// Later are the other agents that went on with its work, in order.
	Later []LaterAgent `json:"later_agents,omitempty"`
	// Worker is the fleet worker that its agent last ran on.
	Worker string `json:"worker,omitempty"`
	Setting
	Base       git.OID    `json:"base"`
	BaseSource BaseSource `json:"base_source"`
	// Start and Result are snapshots. Result is from before any merge with the target.
	Start  git.OID `json:"start"`
	Result git.OID `json:"result"`
	// Commit is Result's HEAD, and Uncommitted are the task's own among its paths.
	Commit      git.OID    `json:"commit"`
	Uncommitted []text.Raw `json:"uncommitted"`
	// Branch, Committed and Pushed are what the agent worked on and under.
	Branch    string `json:"branch"`
	Target    string `json:"target,omitempty"`
	Committed bool   `json:"require_committed"`
	Pushed    bool   `json:"require_pushed"`
	// Wording is a digest of what people had written for the task.
	Wording string `json:"wording"`
	// Told are the messages that the agent was given after its first prompt.
	Told []Told `json:"messages,omitempty"`
	// Helps is what the agent had that a reproduction is not given.
	Helps []Help `json:"helps"`
}

// Told is one or more messages that reached an agent together.
type Told struct {
	Attempt int      `json:"attempt"`
	Texts   []string `json:"texts"`
	// After is how long the agent had worked on its last prompt when they interrupted it. It is 0 if the agent had ended its turn.
	After time.Duration `json:"after,omitempty"`
}

// ToldSince counts the messages in Told.
func (p *Provenance) ToldSince() (n int) {
	for _, told := range p.Told {
		n += len(told.Texts)
	}
	return n
}

// LaterAgent is one that took a task over.
type LaterAgent struct {
	Attempt int `json:"attempt"`
	agent.Config
	// From is the commit that the work stood at then.
	From git.OID `json:"from"`
}

// Complete reports whether both the base and the result are on record.
func (p *Provenance) Complete() bool { return p.BaseSource != "" && p.Result != "" }

// Help is an advantage that the original run had and a reproduction lacks.
type Help string

// The kinds of help.
const (
	Findings      Help = "findings"
	GuardFix      Help = "guard_fix"
	RecoveryRef   Help = "recovery_ref"
	LaterAttempt  Help = "later_attempt"
	Reworded      Help = "reworded"
	OtherAgent    Help = "other_agent"
	TeamReviewer  Help = "team_reviewer"
	MergeFix      Help = "merge_fix"
	Person        Help = "person"
	TakenOver     Help = "taken_over"
	Steered       Help = "steered"
	EarlierResult Help = "earlier_result"
)

// Warning says what a help means for a reproduction.
func (h Help) Warning() string {
	return map[Help]string{
		Findings:      "the original needed a reviewer's findings, which are not replayed",
		GuardFix:      "the original needed a guard's findings, which are not replayed",
		RecoveryRef:   "the original needed an earlier attempt's work, and recovery refs are not replayed",
		LaterAttempt:  "the original took more than one attempt, and only the first one's prompt is replayed",
		Reworded:      "the task was edited after its first prompt, and that is not replayed",
		OtherAgent:    "a later attempt ran with another agent or model than the first",
		TeamReviewer:  "a team worked on the original, and only its coder is replayed",
		MergeFix:      "the agent later mended a merge, which is left out: the trees compared are from before it",
		TakenOver:     "the original was cut off on one worker and went on on another, which is not replayed",
		Steered:       "a message interrupted the original; it is replayed after as much time, when the agent may have come less or more far",
		EarlierResult: "only the latest follow-up is replayed, in a new conversation, on top of the task's earlier result",
		Person:        "a person led the original in an interactive session, which cannot be replayed",
	}[h]
}

// Prompt is what one turn was told.
type Prompt struct {
	Attempt int       `json:"attempt"`
	Turn    int       `json:"turn"`
	Role    task.Role `json:"role"`
	Text    string    `json:"text"`
}
