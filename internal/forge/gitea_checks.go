package forge

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/belay-run/belay/internal/git"
)

// Checks lists commit statuses, which is what the jobs of Actions are too.
func (g *giteaAPI) Checks(ctx context.Context, commit git.OID) ([]Check, error) {
	return allPages(func(page int) ([]Check, bool, error) {
		// The library's call reads only the first page.
		var combined gitea.CombinedStatus
		path := fmt.Sprintf("/commits/%s/status?page=%d&limit=%d", url.PathEscape(string(commit)), page, giteaPageSize)
		if _, err := g.call(ctx, http.MethodGet, path, nil, &combined); err != nil {
			return nil, false, err
		}
		var checks []Check
		for _, status := range combined.Statuses {
			checks = append(checks, Check{
				// Gitea counts the statuses of each commit from 1.
				ID: fmt.Sprintf("%s-%d", commit, status.ID), Name: status.Context, State: checkState(string(status.State)),
				Summary: status.Description, URL: g.absolute(status.TargetURL),
			})
		}
		return checks, len(checks) > 0, nil
	})
}

// absolute completes the address that Actions gives a status, which has no host.
func (g *giteaAPI) absolute(address string) string {
	if !strings.HasPrefix(address, "/") {
		return address
	}
	scheme, rest, _ := strings.Cut(g.url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + host + address
}

// Log finds the job of Actions whose page the status links to, among those of the status's commit.
func (g *giteaAPI) Log(ctx context.Context, check Check) (string, error) {
	page := jobPage(check.URL)
	if page == "" {
		return "", nil
	}
	commit, _, _ := strings.Cut(check.ID, "-")
	runs, err := g.actionsList(ctx, "/actions/runs", url.Values{"head_sha": {commit}})
	if err != nil {
		return "", err
	}
	for _, run := range runs {
		if !strings.HasPrefix(page, jobPage(run.Page)+"/") {
			continue
		}
		jobs, err := g.actionsList(ctx, fmt.Sprintf("/actions/runs/%d/jobs", run.ID), url.Values{})
		if err != nil {
			return "", err
		}
		for _, job := range jobs {
			if jobPage(job.Page) == page {
				return g.jobLog(ctx, fmt.Sprintf("%s/actions/jobs/%d/logs", g.repoURL(), job.ID))
			}
		}
	}
	return "", nil
}

// jobPage returns what follows /actions/runs/ in the address of a run or a job, or "".
func jobPage(address string) string {
	_, page, _ := strings.Cut(address, "/actions/runs/")
	return page
}

// actionsItem is a run or a job.
type actionsItem struct {
	ID   int64
	Page string `json:"html_url"`
}

// actionsList reads a list of runs or of jobs. It is empty on a version that has no such list,
// and for a token that is not shown it: Gitea 1.25 lists runs only to the owners of the repository.
func (g *giteaAPI) actionsList(ctx context.Context, path string, query url.Values) ([]actionsItem, error) {
	count := 0
	return allPages(func(page int) ([]actionsItem, bool, error) {
		var list struct {
			Runs  []actionsItem `json:"workflow_runs"`
			Jobs  []actionsItem
			Total int `json:"total_count"`
		}
		query.Set("page", fmt.Sprint(page))
		query.Set("limit", fmt.Sprint(giteaPageSize))
		status, err := g.call(ctx, http.MethodGet, path+"?"+query.Encode(), nil, &list)
		if status == http.StatusNotFound || status == http.StatusForbidden {
			return nil, false, nil
		}
		items := append(list.Runs, list.Jobs...)
		count += len(items)
		return items, len(items) > 0 && count < list.Total, err
	})
}

func (g *giteaAPI) SetStatus(ctx context.Context, commit git.OID, check Check) error {
	state, err := statusWord(check.State)
	if err != nil {
		return err
	}
	sdk, err := g.sdk(ctx)
	if err != nil {
		return err
	}
	status := gitea.CreateStatusOption{State: gitea.StatusState(state), Context: check.Name, Description: statusSummary(check.Summary), TargetURL: check.URL}
	_, _, err = sdk.CreateStatus(g.owner, g.name, string(commit), status)
	return err
}
