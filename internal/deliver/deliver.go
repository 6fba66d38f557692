// Package deliver is the pipeline's last step. It sends approved work where that is to go:
// to a remote by the pushes that were held, or into a target branch by a merge.
package deliver

import (
	"context"
	"slices"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/gate/keeper"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/work"
	"github.com/belay-run/belay/internal/workspace"
	"github.com/belay-run/belay/internal/workspace/mergequeue"
)

// Delivery is how the work of one attempt lands.
type Delivery interface {
	attempt.Step
	// Release lets other tasks go ahead. It follows the last step, however that has ended.
	Release()
	// Changed reports whether the task has brought anything about.
	Changed() bool
	// Conclude comes before the attempt's end is recorded. It returns the task's
	// commits if they are other than the done check has counted, and otherwise nil.
	Conclude(ctx context.Context, end attempt.End) (*Commits, error)
}

// Commits are a task's own: how many there are, and the newest.
type Commits struct {
	Head  git.OID
	Count int
}

// Checker runs the project's check command in the workspace. It returns nil if that passed.
type Checker func(ctx context.Context, phase task.Phase) (*work.CheckFailure, error)

// For returns the delivery that goes with the attempt's place. queue is shared by all attempts of a run.
func For(a *attempt.Attempt, ws workspace.Workspace, gate keeper.Keeper, check Checker, queue mergequeue.Queue) Delivery {
	p := publisher{a: a, ws: ws}
	if a.Place.Isolation.Merges() {
		return &merge{publisher: p, gate: gate, check: check, queue: queue}
	}
	return push{p}
}

// Rules says what done means for an attempt. Only commits can be merged, and it is belay that pushes a merge.
func Rules(a *attempt.Attempt) work.Rules {
	if a.Place.Isolation.Merges() {
		return work.Rules{Committed: true, Branch: a.Place.Branch}
	}
	return work.Rules{Committed: a.Settings.Committed && a.Row.Baseline != nil, Pushed: a.Settings.Requirement() == config.RequirePushed}
}

// ownCommits lists the task's commits that tip has and since lacks.
func ownCommits(ctx context.Context, a *attempt.Attempt, tip, since git.OID) []git.OID {
	report := a.Result.Report
	if tip == a.Head() && since == "" && len(report.Commits) == report.CommitCount {
		var names []git.OID
		for _, commit := range report.Commits {
			names = append(names, git.OID(commit.SHA))
		}
		return names
	}
	commits, err := a.Repo.Commits(ctx, git.Range{Tips: []git.OID{tip}, Not: []git.OID{since, a.Base(), a.Place.Remote}})
	if err != nil {
		a.Notef("the task's commits could not be listed: %v", err)
	}
	return without(git.Names(commits), othersCommits(a))
}

// othersCommits are those on the task's branch that the user made or that were pulled.
func othersCommits(a *attempt.Attempt) []git.OID {
	authors := a.Result.Report.Authors()
	return slices.Concat(authors.Pulled, authors.Others)
}

// without returns commits, less those in left.
func without(commits, left []git.OID) []git.OID {
	return slices.DeleteFunc(slices.Clone(commits), func(commit git.OID) bool { return slices.Contains(left, commit) })
}
