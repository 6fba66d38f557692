// Package replay sends a task's prompt to a model again, with no tools, and compares the words of the two answers.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
)

// Caveat is shown with every score.
const Caveat = "The model had no tools and saw no files. The overlap compares the words of two answers, and says nothing about the code."

// Result is two answers to one prompt.
type Result struct {
	Provider agent.Provider `json:"provider"`
	Model    string         `json:"model"`
	Original string         `json:"original"`
	Answer   string         `json:"answer"`
	// Overlap is the Jaccard index of the two answers' words, from 0 to 1.
	Overlap float64     `json:"overlap"`
	Usage   agent.Usage `json:"usage"`
	Caveat  string      `json:"caveat"`
}

// Ask sends prompt to config's model from an empty directory, and scores its answer
// against original. With an error, the result still holds the usage so far.
func Ask(ctx context.Context, config agent.Config, prompt, original string) (Result, error) {
	result := Result{Provider: config.Provider, Model: config.Model, Original: original, Caveat: Caveat}
	if strings.TrimSpace(prompt) == "" {
		return result, fault.Refused.Errorf("there is no recorded prompt to replay")
	}
	model, err := newAgent(ctx, config)
	if err != nil {
		return result, err
	}
	reply, err := runTurn(ctx, model, prompt)
	result.Model = cmp.Or(reply.Model, config.Model)
	result.Usage = reply.Usage
	if err != nil {
		return result, err
	}
	if reply.Failure != nil {
		return result, fmt.Errorf("%s gave no answer: %s", config.Provider, reply.Failure.Message)
	}
	result.Answer = reply.Message
	result.Overlap = overlap(original, reply.Message)
	return result, nil
}

// newAgent returns the agent that config names, if it is ready and can answer without tools.
func newAgent(ctx context.Context, config agent.Config) (agent.Agent, error) {
	kind, err := providers.Find(config.Provider)
	if err != nil {
		return nil, err
	}
	if kind.Name == agent.Command || kind.Name.CodesOnly() {
		others := slices.DeleteFunc(agent.Reviewers(), func(name string) bool { return name == string(agent.Command) })
		return nil, fault.Usage.Errorf("the %s provider cannot be replayed without its tools; pass --provider with one of %s",
			kind.Name, strings.Join(others, ", "))
	}
	config.Model = cmp.Or(config.Model, kind.Name.DefaultModel())
	if config.Model == "" && kind.Program == "" {
		return nil, fault.Usage.Errorf("%s has no default model; pass --model", kind.Name)
	}
	config.Reviews = true
	model := kind.New(config)
	if _, err := model.Check(ctx); err != nil {
		return nil, fault.Usage.Errorf("%w", err)
	}
	return model, nil
}

// runTurn sends prompt to model in a temporary directory.
func runTurn(ctx context.Context, model agent.Agent, prompt string) (reply agent.Reply, err error) {
	dir, err := os.MkdirTemp("", "belay-replay-")
	if err != nil {
		return reply, fmt.Errorf("make a directory for the replay: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	return model.Turn(ctx, agent.Turn{
		Dir: dir, Env: proc.Environ(), Prompt: prompt, NoTools: true, Grace: 2 * time.Second,
		Log: io.Discard, Activity: func(string) {}, Began: func(string) {},
	})
}
