package forge

import (
	"context"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
)

func (f *Forge) openOnGitHub(ctx context.Context, httpClient *http.Client, r Request) (Opened, error) {
	options := []github.ClientOptionsFunc{github.WithHTTPClient(httpClient), github.WithAuthToken(f.token)}
	if strings.HasSuffix(f.url, tenancy) {
		api := strings.Replace(f.url, "://", "://api.", 1)
		options = append(options, github.WithEnterpriseURLs(api, api))
	} else if f.url != "https://"+dotCom {
		options = append(options, github.WithEnterpriseURLs(f.url, f.url))
	}
	client, err := github.NewClient(options...)
	if err != nil {
		return Opened{}, err
	}
	filter := &github.PullRequestListOptions{State: "open", Head: f.owner + ":" + r.Head}
	open, _, err := client.PullRequests.List(ctx, f.owner, f.name, filter)
	if err != nil {
		return Opened{}, err
	}
	var pull *github.PullRequest
	exists := len(open) > 0
	if exists {
		edit := &github.PullRequest{Body: &r.Body}
		pull, _, err = client.PullRequests.Edit(ctx, f.owner, f.name, open[0].GetNumber(), edit)
	} else {
		create := github.CreatePullRequest{Title: &r.Title, Head: r.Head, Base: r.Base, Body: &r.Body}
		pull, _, err = client.PullRequests.Create(ctx, f.owner, f.name, create)
	}
	return Opened{URL: pull.GetHTMLURL(), Number: int64(pull.GetNumber()), Updated: exists}, err
}
