package coder

import (
	"os"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
	"github.com/belay-run/belay/internal/work"
)

const (
	// maxActivity is how much of the last agent's transcript the next one is shown.
	maxActivity = 6 << 10
	// maxSections bounds the search for the last turn in a transcript.
	maxSections = 100
)

// takeUp goes on with a conversation that was cut off or that a person has added to, and not with one that went wrong or was given up.
// Another agent than the last cannot, so it returns what that one is told instead.
func takeUp(a *attempt.Attempt, last *store.Attempt) *work.Handover {
	same := last == nil || last.Agent.Provider == a.Row.Agent.Provider && last.Agent.Command == a.Row.Agent.Command
	if last != nil && same && !a.Task.Messages.EndsDropped() && (last.Reason.CutsOff() || last.Reason == task.NeedsInput || a.Task.Progress.Resumes) {
		a.Row.Conversation = last.Conversation
	}
	if was := a.Row.Conversation.Tree; was != "" && was != treeOf(a) && a.Row.Agent.Provider.StaysInItsTree() {
		a.Notef("%s cannot go on with a conversation in another directory, so it was told of the work in a new one", a.Row.Agent.Provider)
		a.Row.Conversation = agent.Conversation{}
	}
	a.Result.So.Conversation = agent.Conversation{ID: a.Row.Conversation.ID, Total: a.Row.Conversation.Total}
	if same || !a.Task.Work.Open {
		return nil
	}
	activity, err := lastActivity(a.Home.Dir.Transcript(a.Task.ID, last.Number))
	if err != nil {
		a.Notef("the agent was not shown what the last one did: %v", err)
	}
	return &work.Handover{From: last.Agent.Provider, Activity: activity}
}

// treeOf is the working tree that the attempt's agent sees. It is "" in a sandbox, where that is always the same.
func treeOf(a *attempt.Attempt) text.Raw {
	if a.Repo == nil || a.Place.Executor != task.Host {
		return ""
	}
	return a.Repo.Top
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
