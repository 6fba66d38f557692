// Package agent is the interface to the programs that do the coding.
package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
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

// Name is the agent as people read it.
func (c Config) Name() string {
	switch {
	case c.Provider.HasCommand():
		return fmt.Sprintf("%s (%s)", c.Provider, text.Line(c.Command, 60))
	case c.Model != "":
		return fmt.Sprintf("%s (%s)", c.Provider, text.Line(c.Model, 60))
	}
	return string(c.Provider)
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
	// Budget stops an agent that can count while it works.
	Budget Budget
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
	// Denial is set if the agent's own settings have kept it from using a tool.
	Denial *Denial
	// Ended counts the processes that the agent left running, which belay ended.
	Ended int
}

// Denial says which tools an agent was not allowed, and why.
type Denial struct {
	Why string
	// Commit and Push say that such a git command was among them. Most says that the agent is denied all that is not allowed by name.
	Commit, Push, Most bool
}

// Conversation identifies an agent's session, so that a later turn can resume it.
type Conversation struct {
	ID string `json:"id,omitempty"`
	// Total is the usage so far. The CLIs report totals, not turns.
	Total Usage `json:"total,omitzero"`
	// Tree is the working tree that it was held in, if that is on this machine. Only the engine sets it.
	Tree text.Raw `json:"tree,omitempty"`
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
