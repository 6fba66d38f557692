package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/belay-run/belay/internal/forge/joblog"
	"github.com/belay-run/belay/internal/git"
)

// The start of a [Check.ID] says where its log is.
const (
	actionsJob   = "job"
	otherRun     = "run"
	commitStatus = "status"
)

func (g *githubAPI) Checks(ctx context.Context, commit git.OID) ([]Check, error) {
	runs, err := g.latestRuns(ctx, commit)
	if err != nil {
		return nil, err
	}
	statuses, err := collect(g.rest.Repositories.ListCombinedStatusIter(ctx, g.owner, g.name, string(commit), new(fullPages())))
	if err != nil {
		return nil, err
	}
	var checks []Check
	for _, run := range runs {
		checks = append(checks, githubCheck(run))
	}
	for _, status := range statuses {
		checks = append(checks, Check{
			ID: fmt.Sprintf("%s-%d", commitStatus, status.GetID()), Name: status.GetContext(), State: checkState(status.GetState()),
			Summary: status.GetDescription(), URL: status.GetTargetURL(),
		})
	}
	return checks, nil
}

func isActionsJob(run *github.CheckRun) bool { return run.GetApp().GetSlug() == "github-actions" }

func githubCheck(run *github.CheckRun) Check {
	kind := otherRun
	if isActionsJob(run) {
		kind = actionsJob
	}
	state := Pending
	if run.GetStatus() == "completed" {
		state = checkState(run.GetConclusion())
	}
	return Check{
		ID: fmt.Sprintf("%s-%d", kind, run.GetID()), Name: run.GetName(), State: state,
		Summary: strings.TrimSpace(run.GetOutput().GetTitle() + "\n" + run.GetOutput().GetSummary()), URL: run.GetHTMLURL(),
	}
}

// latestRuns lists check runs, newest first. GitHub gives the latest of each suite, but a workflow that
// starts again on a commit has a new suite. Jobs of one name in different workflows are different checks.
func (g *githubAPI) latestRuns(ctx context.Context, commit git.OID) ([]*github.CheckRun, error) {
	options := &github.ListCheckRunsOptions{Filter: new("latest"), ListOptions: fullPages()}
	runs, err := collect(g.rest.Checks.ListCheckRunsForRefIter(ctx, g.owner, g.name, string(commit), options))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(runs, func(a, b *github.CheckRun) int { return cmp.Compare(b.GetID(), a.GetID()) })
	if !repeatsAJob(runs) {
		return runs, nil
	}
	superseded, err := g.supersededSuites(ctx, commit)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(runs, func(run *github.CheckRun) bool { return superseded[run.GetCheckSuite().GetID()] }), nil
}

func repeatsAJob(runs []*github.CheckRun) bool {
	seen := map[string]bool{}
	for _, run := range runs {
		if !isActionsJob(run) {
			continue
		}
		if seen[run.GetName()] {
			return true
		}
		seen[run.GetName()] = true
	}
	return false
}

// supersededSuites finds the suites whose workflow has since started again for the same kind of event.
func (g *githubAPI) supersededSuites(ctx context.Context, commit git.OID) (map[int64]bool, error) {
	options := &github.ListWorkflowRunsOptions{HeadSHA: string(commit), ListOptions: fullPages()}
	runs, err := collect(g.rest.Actions.ListRepositoryWorkflowRunsIter(ctx, g.owner, g.name, options))
	if err != nil {
		return nil, err
	}
	slices.SortFunc(runs, func(a, b *github.WorkflowRun) int { return cmp.Compare(b.GetID(), a.GetID()) })
	type trigger struct {
		workflow int64
		event    string
	}
	seen := map[trigger]bool{}
	superseded := map[int64]bool{}
	for _, run := range runs {
		cause := trigger{run.GetWorkflowID(), run.GetEvent()}
		superseded[run.GetCheckSuiteID()] = seen[cause]
		seen[cause] = true
	}
	return superseded, nil
}

// Log has the text of its output for a check run that is not of Actions.
func (g *githubAPI) Log(ctx context.Context, check Check) (string, error) {
	kind, digits, _ := strings.Cut(check.ID, "-")
	id, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return "", fmt.Errorf("read the check's id: %w", err)
	}
	switch kind {
	case actionsJob:
		// A job has the id of its check run.
		return g.jobLog(ctx, fmt.Sprintf("%srepos/%s/%s/actions/jobs/%d/logs", g.apiURL(), g.owner, g.name, id))
	case otherRun:
		run, _, err := g.rest.Checks.GetCheckRun(ctx, g.owner, g.name, id)
		if err != nil {
			return "", err
		}
		return joblog.Tail(strings.NewReader(run.GetOutput().GetText()), MaxLog)
	}
	return "", nil
}

func (g *githubAPI) SetStatus(ctx context.Context, commit git.OID, check Check) error {
	state, err := statusWord(check.State)
	if err != nil {
		return err
	}
	status := github.RepoStatus{State: &state, Context: &check.Name, Description: new(statusSummary(check.Summary))}
	if check.URL != "" {
		status.TargetURL = &check.URL
	}
	_, _, err = g.rest.Repositories.CreateStatus(ctx, g.owner, g.name, string(commit), status)
	return err
}
