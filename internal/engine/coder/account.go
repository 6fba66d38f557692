package coder

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/diffs"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/work"
)

// maxCommits is how many of a task's commits its agent is shown.
const maxCommits = 50

// earlierResult describes the work that a follow-up builds on. It is nil for any other attempt.
func earlierResult(ctx context.Context, a *attempt.Attempt) (*work.Account, error) {
	if !a.Task.FollowsUp() {
		return nil, nil
	}
	done := record.Task{Earlier: a.Task.Earlier}
	done.Describe()
	account := &work.Account{Summary: done.Summary}
	if a.Repo == nil {
		return account, nil
	}
	// The repository may have lost those commits to a rebase.
	repo, err := salvage.View(ctx, a.Repo)
	if err != nil {
		return nil, err
	}
	for _, change := range slices.Backward(done.Changes()) {
		commits, err := diffs.Commits(ctx, repo, change)
		if err != nil {
			a.Notef("the agent was not shown the task's earlier commits: %v", err)
		}
		account.Commits = append(account.Commits, commits...)
	}
	account.Commits = account.Commits[:min(len(account.Commits), maxCommits)]
	return account, nil
}

// workSoFar describes the task's unfinished work, or is nil if there is none.
func workSoFar(ctx context.Context, a *attempt.Attempt) (_ *work.Account, err error) {
	account := &work.Account{Summary: a.Masker.Mask(strings.Join(a.Result.So.Reports, "\n\n"))}
	if report := a.Result.Report; report != nil && report.CommitCount > 0 {
		for _, commit := range report.Commits {
			account.Commits = append(account.Commits, git.Commit{OID: git.OID(commit.SHA), Subject: commit.Subject})
		}
	} else if a.Task.Work.Open && a.Repo != nil && report == nil {
		account.Commits, err = diffs.Commits(ctx, a.Repo, a.Task.Change())
	}
	if account.Summary == "" && len(account.Commits) == 0 {
		return nil, err
	}
	account.Commits = account.Commits[:min(len(account.Commits), maxCommits)]
	return account, err
}
