package forge

import (
	"context"
	"net/http"

	"github.com/google/go-github/v93/github"
)

func (f *Forge) onGitHub(ctx context.Context, transport *http.Client, r Request) (Opened, error) {
	options := []github.ClientOptionsFunc{github.WithHTTPClient(transport), github.WithAuthToken(f.token)}
	if f.url != "https://"+dotCom {
		options = append(options, github.WithEnterpriseURLs(f.url, f.url))
	}
	client, err := github.NewClient(options...)
	if err != nil {
		return Opened{}, err
	}
	open, _, err := client.PullRequests.List(ctx, f.owner, f.name, &github.PullRequestListOptions{State: "open", Head: f.owner + ":" + r.Head})
	if err != nil {
		return Opened{}, err
	}
	var pull *github.PullRequest
	if len(open) > 0 {
		pull, _, err = client.PullRequests.Edit(ctx, f.owner, f.name, open[0].GetNumber(), &github.PullRequest{Body: &r.Body})
	} else {
		pull, _, err = client.PullRequests.Create(ctx, f.owner, f.name, github.CreatePullRequest{Title: &r.Title, Head: r.Head, Base: r.Base, Body: &r.Body})
	}
	return Opened{pull.GetHTMLURL(), int64(pull.GetNumber()), len(open) > 0}, err
}
