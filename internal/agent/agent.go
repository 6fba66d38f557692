// Package agent is the interface to the programs that do the coding.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// Config chooses an agent.
type Config struct {
	Provider Provider `json:"provider"`
	Model    string   `json:"model,omitempty"`
	Effort   string   `json:"effort,omitempty"`
	// Command is the shell command of a provider that has one.
	Command string `json:"command,omitempty"`
	// Reviews says that the agent's turns will be read-only. Check then ignores a login that such turns cannot use.
	Reviews bool `json:"-"`
	// BaseURL and APIKey belong to the machine, and are never stored or sent with a task.
	BaseURL string `json:"-"`
	APIKey  string `json:"-"`
}

// AddTo returns env with the base URL and the key in the named variables. A key that env has already is kept.
func (c Config) AddTo(env proc.Env, keyVariable, urlVariable string) proc.Env {
	if c.APIKey != "" && env.Get(keyVariable) == "" {
		env = env.With(keyVariable + "=" + c.APIKey)
	}
	if c.BaseURL != "" {
		env = env.With(urlVariable + "=" + c.BaseURL)
	}
	return env
}

// Agent takes turns in a directory.
type Agent interface {
	// Check looks for what would stop a turn, without calling a model. It returns a
	// short status, such as "logged in". Its error says how to fix the problem.
	Check(ctx context.Context) (string, error)
	// Turn gives the agent a prompt and waits for its answer. A failure of the agent
	// or its provider is in Reply.Failure. The error is belay's own or ctx's cause,
	// and the reply then holds what was known at that moment.
	Turn(ctx context.Context, turn Turn) (Reply, error)
}

// Turn is one prompt for an agent.
type Turn struct {
	Dir string
	Env proc.Env
	// Pinned is the part of Env that must reach the agent's shell, whatever its settings say.
	Pinned proc.Env
	Prompt string
	// ReadOnly takes away the tools that write or run, and makes the agent ignore the repository's settings for it.
	ReadOnly bool
	// NoTools is ReadOnly, and takes away the agent's other tools too. The command provider cannot honour it.
	NoTools bool
	// Tools are for an agent that has none of its own.
	Tools []Tool
	// Resume is the conversation to continue, if it has an id.
	Resume Conversation
	// BudgetUSD, if set, stops an agent that reports its cost.
	BudgetUSD float64
	// Grace is how long processes may outlive the agent's answer.
	Grace time.Duration
	// Log receives the transcript. It must be safe for concurrent use.
	Log io.Writer
	// Activity is called with one line about what the agent is doing.
	Activity func(string)
	// Began is called with the conversation's id as soon as there is one.
	Began func(id string)
}

// Tool is something that a model may call.
type Tool struct {
	Name, Description string
	// Schema is the JSON Schema of its input.
	Schema json.RawMessage
	Use    func(ctx context.Context, input json.RawMessage) (string, error)
}

// Reply is how a turn ended.
type Reply struct {
	// Message is the agent's final message.
	Message string
	// Conversation has no id if the agent cannot resume.
	Conversation Conversation
	// Usage counts this turn only.
	Usage Usage
	// Model is the one that answered, where the agent says.
	Model   string
	Failure *Failure
	// Ended counts the processes that the agent left running, which belay ended.
	Ended int
}

// Conversation identifies an agent's session, so that a later turn can resume it.
type Conversation struct {
	ID string `json:"id,omitempty"`
	// Total is the usage so far. The CLIs report totals, not turns.
	Total Usage `json:"total,omitzero"`
}

// Usage is the tokens and the money that a model has used.
type Usage struct {
	// InputTokens includes CachedTokens.
	InputTokens  int64 `json:"input_tokens"`
	CachedTokens int64 `json:"cached_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// USD is nil where the provider reports no cost.
	USD *float64 `json:"cost_usd"`
}

// Dollars is the cost, or 0 if none was reported.
func (u Usage) Dollars() float64 {
	if u.USD == nil {
		return 0
	}
	return *u.USD
}

// Plus is the sum of two usages. It never falls: a part below zero counts as nothing, and a count does not wrap around.
func (u Usage) Plus(other Usage) Usage {
	u, other = u.nonNegative(), other.nonNegative()
	other.InputTokens = min(other.InputTokens, math.MaxInt64-u.InputTokens)
	other.CachedTokens = min(other.CachedTokens, math.MaxInt64-u.CachedTokens)
	other.OutputTokens = min(other.OutputTokens, math.MaxInt64-u.OutputTokens)
	return u.add(other, 1)
}

// Since returns how much the running total u has grown since before. A total that went down
// is taken to have restarted at zero. No part is negative, since that would raise a cost limit.
func (u Usage) Since(before Usage) Usage {
	if u.InputTokens >= before.InputTokens && u.OutputTokens >= before.OutputTokens && u.Dollars() >= before.Dollars() {
		u = u.add(before, -1)
	}
	return u.nonNegative()
}

func (u Usage) nonNegative() Usage {
	u.InputTokens, u.CachedTokens, u.OutputTokens = max(u.InputTokens, 0), max(u.CachedTokens, 0), max(u.OutputTokens, 0)
	if u.Dollars() < 0 {
		u.USD = nil
	}
	return u
}

func (u Usage) add(other Usage, sign int64) Usage {
	u.InputTokens += sign * other.InputTokens
	u.CachedTokens += sign * other.CachedTokens
	u.OutputTokens += sign * other.OutputTokens
	if other.USD != nil {
		u.USD = new(u.Dollars() + float64(sign)**other.USD)
	}
	return u
}

// FailureKind sorts failures by what to do about them.
type FailureKind string

// The kinds of failure.
const (
	// UsageLimit and Outage pass with time.
	UsageLimit FailureKind = "usage_limit"
	Outage     FailureKind = "outage"
	// BadLogin and BadSetup need a person, and would fail every task alike.
	BadLogin FailureKind = "bad_login"
	BadSetup FailureKind = "bad_setup"
	// OverBudget is Turn.BudgetUSD reached.
	OverBudget FailureKind = "over_budget"
	// Forgotten is a conversation that can no longer be resumed.
	Forgotten FailureKind = "forgotten"
	Crash     FailureKind = "crash"
)

// Failure is a turn that ended without an answer.
type Failure struct {
	Kind    FailureKind `json:"kind"`
	Message string      `json:"message"`
	// ResetAt is when a usage limit ends, if the provider said.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

// KindOfStatus classifies the HTTP status of a failed model request.
func KindOfStatus(status int) FailureKind {
	switch {
	case status == 401 || status == 403:
		return BadLogin
	case status == 402 || status == 404:
		return BadSetup
	case status == 429:
		return UsageLimit
	case status == 408 || status >= 500:
		return Outage
	}
	return Crash
}

// MaxResult is about the most that a tool tells a model at once.
const MaxResult = 24 << 10

// Numbered formats a file for a model: the lines from number first on, each after its number, up to MaxResult bytes.
func Numbered(content string, first int) string {
	var out strings.Builder
	n := 0
	for line := range strings.Lines(strings.ToValidUTF8(content, "\uFFFD")) {
		n++
		if out.Len() > MaxResult {
			return out.String() + fmt.Sprintf("(more from line %d)", n)
		}
		if n >= first {
			fmt.Fprintf(&out, "%d\t%s\n", n, text.Head(strings.TrimSuffix(line, "\n"), MaxResult))
		}
	}
	return out.String()
}
