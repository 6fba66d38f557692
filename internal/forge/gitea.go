package forge

import (
	"context"
	"net/http"

	"code.gitea.io/sdk/gitea"
)

func (f *Forge) onGitea(ctx context.Context, transport *http.Client, r Request) (Opened, error) {
	// Forgejo's version numbers are not Gitea's, so none is asked for.
	client, err := gitea.NewClient(f.url, gitea.SetContext(ctx), gitea.SetHTTPClient(transport), gitea.SetToken(f.token), gitea.SetGiteaVersion(""))
	if err != nil {
		return Opened{}, err
	}
	pull, err := f.findOnGitea(client, r.Head)
	updated := pull != nil
	if err == nil && updated {
		pull, _, err = client.EditPullRequest(f.owner, f.name, pull.Index, gitea.EditPullRequestOption{Title: pull.Title, Body: &r.Body})
	} else if err == nil {
		pull, _, err = client.CreatePullRequest(f.owner, f.name, gitea.CreatePullRequestOption{Head: r.Head, Base: r.Base, Title: r.Title, Body: r.Body})
	}
	if err != nil {
		return Opened{}, err
	}
	return Opened{pull.HTMLURL, pull.Index, updated}, nil
}

// findOnGitea returns the open pull request for a branch of the repository itself, or nil.
func (f *Forge) findOnGitea(client *gitea.Client, head string) (*gitea.PullRequest, error) {
	for page := 1; page != 0; {
		open, response, err := client.ListRepoPullRequests(f.owner, f.name, gitea.ListPullRequestsOptions{State: gitea.StateOpen, ListOptions: gitea.ListOptions{Page: page, PageSize: 50}})
		if err != nil {
			return nil, err
		}
		for _, pull := range open {
			if pull.Head != nil && pull.Base != nil && pull.Head.Ref == head && pull.Head.RepoID == pull.Base.RepoID {
				return pull, nil
			}
		}
		page = response.NextPage
	}
	return nil, nil
}
