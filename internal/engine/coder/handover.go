package coder

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

const (
	// maxActivity is how much of the last agent's transcript the next one is shown, and maxCommits how many of the task's commits.
	maxActivity, maxCommits = 6 << 10, 50
	// maxSections bounds the search for the last turn in a transcript.
	maxSections = 100
)

// takeUp goes on with a conversation that was cut off, and not with one that went wrong.
// Another agent than the last cannot, so it returns an account of the work for that one.
func takeUp(ctx context.Context, a *attempt.Attempt) (*work.Handover, error) {
	last, err := store.Read(ctx, a.Home.Store, func(tx *store.Tx) (*store.Attempt, error) { return tx.LastAttempt(a.Task.ID) })
	if err != nil {
		return nil, err
	}
	same := last == nil || last.Agent.Provider == a.Row.Agent.Provider && last.Agent.Command == a.Row.Agent.Command
	if last != nil && same && (last.Reason.CutsOff() || last.Reason == task.NeedsInput) {
		a.Row.Conversation = last.Conversation
	}
	a.Result.So.Conversation = a.Row.Conversation
	if same || !a.Task.Work.Open {
		return nil, nil
	}
	handover := &work.Handover{From: last.Agent.Provider}
	if handover.Activity, err = lastActivity(a.Home.Dir.Transcript(a.Task.ID, last.Number)); err != nil {
		a.Notef("the agent was not shown what the last one did: %v", err)
	}
	if w := a.Task.Work; w.Commits > 0 && a.Repo != nil {
		commits, err := a.Repo.Commits(ctx, git.Range{Tips: []git.OID{w.Head}, Not: []git.OID{w.Base}, Limit: maxCommits})
		handover.Commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return !w.Owns(c.OID) })
		return handover, err
	}
	return handover, nil
}

// lastActivity is the end of what the agent did and said in the transcript at path.
func lastActivity(path string) (string, error) {
	content, err := os.ReadFile(path)
	_, sections := transcript.Split(string(content), maxSections)
	var activity string
	for _, section := range sections {
		if section.Step == transcript.Turn && !section.IsPrompt() {
			activity += section.Text
		}
	}
	return strings.TrimSpace(strings.ToValidUTF8(text.Tail(strings.ReplaceAll(activity, "\x00", ""), maxActivity), "?")), err
}
