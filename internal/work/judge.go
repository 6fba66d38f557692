package work

import (
	"cmp"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// gap is what a turn left unfinished. It selects the prompt that hands the turn back.
type gap string

const (
	none        gap = ""
	outstanding gap = "outstanding"
	skippedWork gap = "skipped_work"
	question    gap = "question"
	waiting     gap = "waiting"
	unsignalled gap = "unsignalled"
)

// verdict is the judgement of one turn. With a gap, reason is how the attempt
// ends if no hand-back is left.
type verdict struct {
	gap     gap
	reason  task.Reason
	why     string
	failure *agent.Failure
}

func (v verdict) handBackReason() task.Reason {
	if v.gap == question {
		return task.UnfinishedTurn
	}
	return v.reason
}

// judge decides what an answer and the state of the tree amount to.
func judge(r Result, rules Rules, so Progress) verdict {
	left := rules.Committed && r.Report.Outstanding()
	unfinished := func(g gap, why string) verdict {
		if left {
			return verdict{gap: outstanding, reason: task.UncommittedWork, why: lacking(r.Report) + r.Report.Summary()}
		}
		return verdict{gap: g, reason: task.UnfinishedTurn, why: why}
	}
	message := strings.TrimSpace(r.Message)
	switch r.Signal {
	case task.SignalFailed:
		return verdict{reason: task.AgentFailed, why: "the agent gave up: " + cmp.Or(text.Tail(strings.TrimSpace(task.WithoutSignal(message)), 2000), "it gave no reason")}
	case task.SignalQuestion:
		return verdict{reason: task.NeedsInput, why: "the agent asks: " + closing(task.WithoutSignal(message))}
	case task.SignalSkipped:
		if !r.Report.Changed() {
			return verdict{}
		}
		v := unfinished(skippedWork, "the agent skipped the task but changed the repository")
		v.gap = skippedWork
		return v
	case task.SignalDone:
		if left {
			return unfinished(outstanding, "")
		}
		return verdict{}
	}
	switch limit := UsageLimit(message); {
	case limit != nil:
		return verdict{reason: task.ProviderUnavailable, why: message, failure: limit}
	case message == "":
		return unfinished(unsignalled, "the agent said nothing")
	case isProviderError(message):
		return unfinished(unsignalled, "the agent's whole answer was an error: "+text.Line(message, 200))
	case IsQuestion(message):
		v := verdict{gap: question, reason: task.NeedsInput, why: "the agent asks: " + closing(message)}
		if so.Asked {
			v.gap = none
		}
		return v
	case isWaiting(message):
		return unfinished(waiting, "the agent ended its turn while waiting: "+text.Line(closing(message), 200))
	case left || rules.Committed && r.Report != nil && r.Report.CommitCount == 0:
		return unfinished(unsignalled, "the agent made no commit and did not say that it was done: "+text.Line(text.LastLine(message), 200))
	}
	return verdict{}
}

// lacking says whether a report with outstanding work lacks a commit or a push.
func lacking(report *donecheck.Report) string {
	if !report.NotCommitted() {
		return "not pushed: "
	}
	return "not committed: "
}
