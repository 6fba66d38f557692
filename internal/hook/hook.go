// Package hook keeps "done means committed" in a person's own conversations
// with an agent, through the hooks of its CLI. It needs no project, and opens no store.
package hook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// Event names a moment at which a CLI runs its hooks.
type Event string

// The events that belay has a hook for.
const (
	Prompt Event = "UserPromptSubmit"
	Stop   Event = "Stop"
)

// maxTold bounds the states that a conversation remembers.
const maxTold = 200

// Input is what a CLI tells a hook.
type Input struct {
	Event   Event  `json:"hook_event_name"`
	Session string `json:"session_id"`
	Dir     string `json:"cwd"`
	Message string `json:"last_assistant_message"`
	Prompt  string `json:"prompt"`
	// SaveOnly says that the agent is never asked to commit.
	SaveOnly bool `json:"-"`
	// Background lists the agent's background tasks, which will wake it again.
	Background []json.RawMessage `json:"background_tasks"`
}

// Output is a hook's answer. The zero Output lets the conversation go on.
type Output struct {
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Notice is for the user, and not for the model.
	Notice string `json:"systemMessage,omitempty"`
}

// Rules are the project's settings for a conversation, or the defaults outside a project.
type Rules struct {
	Pushed bool `json:"pushed"`
	repostate.Limits
	Vault config.Vault `json:"vault"`
}

// Handle answers one event. With an error, the conversation must go on.
func Handle(ctx context.Context, in Input, rules func() (Rules, error)) (Output, error) {
	if in.Event != Prompt && in.Event != Stop {
		return Output{}, nil
	}
	if in.Session == "" || in.Dir == "" {
		return Output{}, errors.New("the event names no session or no directory")
	}
	c, err := load(in.Session)
	if in.Event == Stop {
		if err != nil || c.Baseline == nil {
			return Output{}, err
		}
		return c.stop(ctx, in)
	}
	// A record that cannot be read is replaced.
	notice, promptErr := c.prompt(ctx, in, rules)
	return Output{Notice: notice}, errors.Join(err, promptErr)
}

// prompt takes a baseline: what the user has edited since the last turn is theirs, and what the agent left is still its own.
func (c *conversation) prompt(ctx context.Context, in Input, rules func() (Rules, error)) (notice string, err error) {
	first, stopped := c.Baseline == nil, c.Last
	// If what follows fails, the next stop must not be measured from an older prompt.
	c.Baseline, c.Blocks = nil, 0
	repo, err := git.Open(ctx, in.Dir)
	if errors.Is(err, git.ErrNotRepository) {
		return "", c.forget()
	}
	if err == nil {
		c.Rules, err = rules()
	}
	if err == nil {
		err = c.disownCommitted(ctx, repo)
	}
	if err == nil {
		c.Baseline, err = donecheck.TakeWhole(ctx, string(repo.Top), c.Carry)
	}
	if err == nil {
		state := c.Baseline.Scan()
		err = c.snapshot(ctx, salvage.Request{State: state, Loose: salvage.AllStashes(state), Subject: "a conversation, before a turn"})
	}
	if err == nil && c.InTurn && c.Start.Repo != nil && c.Start.Repo.Top == repo.Top {
		notice, err = c.lostEdits(ctx, c.Baseline.Scan())
	}
	c.Start, c.Carried = c.Last, nil
	c.InTurn = true
	if err == nil && c.Carry != nil && c.Carry.Top == string(repo.Top) {
		c.Carried, err = untouched(ctx, c.Carry.Paths, stopped, c.Baseline.Scan())
	}
	if err == nil {
		var lost string
		lost, err = c.beginTurn(ctx, in.Prompt)
		notice = strings.TrimSpace(notice + "\n" + lost)
	}
	if err == nil && first {
		err = c.prune(ctx, repo)
	}
	return notice, errors.Join(err, c.save())
}

// untouched are those of the agent's leftovers that the user has not edited since it stopped.
func untouched(ctx context.Context, left []string, stopped salvage.Snapshot, now *scan.State) ([]text.Raw, error) {
	if stopped.Commit == "" || stopped.Clean {
		return nil, nil
	}
	then, err := salvage.Read(ctx, now.Repo, stopped.Commit)
	return slices.DeleteFunc(text.Convert[text.Raw](left), func(path text.Raw) bool {
		item, _ := then.Find(path)
		entry, _ := now.Find(path)
		return !entry.File.Same(item.File)
	}), err
}

// disownCommitted stops counting leftovers as the agent's once they are committed. A later edit to one is the user's.
func (c *conversation) disownCommitted(ctx context.Context, repo *git.Repo) error {
	if c.Carry == nil || c.Carry.Top != string(repo.Top) {
		return nil
	}
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return err
	}
	deltas, err := repo.Deltas(ctx, c.Head, head)
	committed := map[string]bool{}
	for _, delta := range deltas {
		committed[string(delta.Path)] = true
	}
	c.Carry.Paths = slices.DeleteFunc(c.Carry.Paths, func(path string) bool { return committed[path] })
	if err != nil {
		c.Carry = nil
	}
	return err
}

// stop saves the turn's work, and sends the agent back once for each state that is outstanding.
func (c *conversation) stop(ctx context.Context, in Input) (out Output, err error) {
	if lost, err := c.lostRepository(ctx); err != nil {
		return Output{}, err
	} else if lost {
		return Output{Notice: "belay: .git was removed, replaced or broken in the last turn; bring it back with: belay undo"}, nil
	}
	reading, err := work.Read(ctx, c.Baseline.Dir, c.Baseline, work.Rules{Pushed: c.Rules.Pushed}.Options())
	if err != nil {
		return Output{}, err
	}
	report, request := reading.Report, reading.Trees[0]
	c.InTurn = false
	request.Subject = "a conversation, after a turn"
	// A failed snapshot is reported to the user, and the agent is still asked to commit.
	if err := c.snapshot(ctx, request); err != nil {
		out.Notice = "belay could not save this turn's work: " + err.Error()
	} else if out.Notice, err = c.lostEdits(ctx, request.State); err != nil {
		out.Notice = "belay could not tell whether your own edits are still there: " + err.Error()
	}
	lost, err := c.endTurn(ctx, request.State, report.Authors())
	if err != nil {
		lost = "belay could not save the repository after this turn: " + err.Error()
	}
	out.Notice = strings.TrimSpace(out.Notice + "\n" + lost)
	if !report.Outstanding() {
		c.Carry = nil
		return out, c.save()
	}
	c.Carry, c.Head = c.Baseline.Next(0, report), request.State.Head
	state := fingerprint(report, c.Carry, request.State)
	// The user's own edit to a leftover makes no new state of the agent's.
	idle := c.Settled && request.State.Version() == c.Baseline.Scan().Version()
	c.Settled = idle || slices.Contains(c.Told, state)
	if !in.SaveOnly && !c.Settled && c.Blocks < work.MaxHandBacks && len(in.Background) == 0 && !work.IsQuestion(in.Message) {
		c.Told = append(c.Told[max(0, len(c.Told)-maxTold):], state)
		c.Blocks++
		c.Settled = true
		if out.Reason, err = work.Reminder(report, c.Rules.Pushed); err == nil {
			out.Decision = "block"
		}
	}
	// If the block cannot be saved, let the agent stop: it would otherwise be blocked again and again.
	if err = errors.Join(err, c.save()); err != nil {
		return Output{}, err
	}
	return out, nil
}

func fingerprint(report *donecheck.Report, carry *donecheck.Carry, now *scan.State) string {
	own := scan.State{}
	for _, path := range carry.Paths {
		entry, _ := now.Find(text.Raw(path))
		own.Entries = append(own.Entries, entry)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, own.Digest(), report.Operation, report.Stashes, report.Stray, report.Unpushed)))[:16]
}

// lostEdits tells the user, once, of uncommitted edits of theirs that the turn has destroyed.
func (c *conversation) lostEdits(ctx context.Context, now *scan.State) (string, error) {
	start := c.Start
	if start.Commit == "" || start.Clean || start.Commit == c.Last.Commit {
		return "", nil
	}
	before, err := salvage.Read(ctx, now.Repo, start.Commit)
	if err != nil {
		return "", err
	}
	own := map[text.Raw]bool{}
	for _, path := range c.Carried {
		own[path] = true
	}
	traced, err := salvage.Trace(ctx, before, now, own)
	if err != nil || len(traced.Lost) == 0 {
		return "", err
	}
	c.Start = salvage.Snapshot{}
	return fmt.Sprintf("belay: your uncommitted edits to %s were reverted or overwritten in the last turn; "+
		"take the whole turn back with: belay undo, or see what they were with: git --git-dir=%s show %s",
		text.Names(traced.Lost), text.ShellLine([]string{now.Repo.OwnFile("vault")}),
		text.ShellLine([]string{string(start.Ref) + ":" + string(traced.Lost[0])})), nil
}
