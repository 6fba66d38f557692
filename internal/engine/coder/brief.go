package coder

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/work"
)

// writeBrief gathers what the agent is told at the start of an attempt.
func writeBrief(ctx context.Context, a *attempt.Attempt) (brief work.Brief, err error) {
	brief = work.Brief{
		Goal: a.Settings.Goal, Instructions: a.Settings.Instructions, Check: a.Settings.Check,
		Task: a.Task, Rules: a.Rules, Place: a.Place,
	}
	if isolation := a.Place.Isolation; a.Place.Executor == task.Host && (isolation == task.OwnWorktree || isolation == task.SharedTree) {
		brief.Ports = a.Ports
	}
	if brief.Earlier, err = earlierResult(ctx, a); err != nil {
		return brief, err
	}
	if a.Place.Worktree != "" && a.Place.Executor == task.Host {
		brief.Dir = a.Dir
	}
	if !strings.Contains(a.Task.Diagnosis, a.Gate.Asked) {
		brief.Asked = a.Gate.Asked
	}
	for _, id := range a.Task.DependsOn {
		before, err := a.Home.Task(ctx, id)
		if err != nil {
			return brief, err
		}
		brief.Before = append(brief.Before, before)
	}
	if a.Row.Baseline == nil {
		return brief, nil
	}
	state, carried := a.Row.Baseline.Scan(), a.Carried()
	for _, entry := range state.Entries {
		list := &brief.Others
		if _, unattributed := slices.BinarySearch(a.Task.Work.Unattributed, entry.Path); unattributed {
			list = &brief.Unattributed
		} else if carried[entry.Path] {
			list = &brief.Carried
		}
		if len(*list) < donecheck.MaxListed {
			*list = append(*list, git.FromPrefix(a.Row.Baseline.Prefix, string(entry.Path)))
		}
	}
	if v := vault.Existing(a.Repo); v != nil && a.Place.Executor == task.Host {
		brief.Vault, brief.SavedFrom = v.Dir(), state.Head
	}
	gitConfig, err := a.Repo.Config(ctx)
	brief.Uncovered, brief.PushTo = len(state.Uncovered) > 0, gitConfig.PushTarget(string(state.Branch))
	return brief, err
}
