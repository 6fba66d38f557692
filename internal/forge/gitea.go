package forge

import (
	"context"
	"net/http"

	"code.gitea.io/sdk/gitea"
)

func (f *Forge) openOnGitea(ctx context.Context, httpClient *http.Client, r Request) (Opened, error) {
	client, err := gitea.NewClient(f.url,
		gitea.SetContext(ctx),
		gitea.SetHTTPClient(httpClient),
		gitea.SetToken(f.token),
		// Skip the library's version check: Forgejo's version numbers are not Gitea's.
		gitea.SetGiteaVersion(""),
	)
	if err != nil {
		return Opened{}, err
	}
	pull, err := f.findOnGitea(client, r.Head)
	if err != nil {
		return Opened{}, err
	}
	exists := pull != nil
	if exists {
		edit := gitea.EditPullRequestOption{Title: pull.Title, Body: &r.Body}
		pull, _, err = client.EditPullRequest(f.owner, f.name, pull.Index, edit)
	} else {
		create := gitea.CreatePullRequestOption{Head: r.Head, Base: r.Base, Title: r.Title, Body: r.Body}
		pull, _, err = client.CreatePullRequest(f.owner, f.name, create)
	}
	if err != nil {
		return Opened{}, err
	}
	return Opened{URL: pull.HTMLURL, Number: pull.Index, Updated: exists}, nil
}

// findOnGitea returns the open pull request for the branch head, or nil. It ignores those from forks.
func (f *Forge) findOnGitea(client *gitea.Client, head string) (*gitea.PullRequest, error) {
	for page := 1; page != 0; {
		open, response, err := client.ListRepoPullRequests(f.owner, f.name, gitea.ListPullRequestsOptions{
			State:       gitea.StateOpen,
			ListOptions: gitea.ListOptions{Page: page, PageSize: 50},
		})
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
