package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/belay-run/belay/internal/git"
)

func (g *githubAPI) Open(ctx context.Context, r Request) (Opened, error) {
	pull, err := g.newestPull(ctx, r.Head, "open")
	if err != nil {
		return Opened{}, err
	}
	exists := pull != nil
	if exists {
		pull, _, err = g.rest.PullRequests.Edit(ctx, g.owner, g.name, pull.GetNumber(), &github.PullRequest{Body: &r.Body})
	} else {
		create := github.CreatePullRequest{Title: &r.Title, Head: g.head(r.Head), Base: r.Base, Body: &r.Body}
		if strings.EqualFold(g.fork.owner, g.owner) {
			create.HeadRepo = &g.fork.name
		}
		pull, _, err = g.rest.PullRequests.Create(ctx, g.owner, g.name, create)
	}
	return Opened{URL: pull.GetHTMLURL(), Number: int64(pull.GetNumber()), Updated: exists}, err
}

func (g *githubAPI) PullFor(ctx context.Context, branch string) (*Pull, error) {
	pull, err := g.newestPull(ctx, branch, "all")
	if err != nil || pull == nil {
		return nil, err
	}
	return new(githubPull(pull)), nil
}

// newestPull returns the newest pull request in a state for one of belay's branches, or nil.
func (g *githubAPI) newestPull(ctx context.Context, branch, state string) (*github.PullRequest, error) {
	filter := &github.PullRequestListOptions{State: state, Head: cmp.Or(g.fork.owner, g.owner) + ":" + branch, ListOptions: fullPages()}
	pulls, err := collect(g.rest.PullRequests.ListIter(ctx, g.owner, g.name, filter))
	if err != nil {
		return nil, err
	}
	for _, pull := range pulls {
		// The filter names only an owner, who may have both the repository and a fork of it.
		fromFork := pull.GetHead().GetRepo().GetID() != pull.GetBase().GetRepo().GetID()
		// GitHub ignores a filter that it cannot read.
		ofOtherBranch := pull.Head != nil && pull.Head.GetRef() != branch
		if fromFork == g.forked() && !ofOtherBranch {
			return pull, nil
		}
	}
	return nil, nil
}

func (g *githubAPI) OpenPulls(ctx context.Context) ([]Listed, error) {
	filter := &github.PullRequestListOptions{State: "open", ListOptions: fullPages()}
	return allPages(func(number int) ([]Listed, bool, error) {
		filter.Page = number
		asked := time.Now()
		pulls, response, err := g.rest.PullRequests.List(ctx, g.owner, g.name, filter)
		if err != nil {
			return nil, false, err
		}
		page := newListing(response.Header, asked)
		var listed []Listed
		for _, pull := range pulls {
			listed = append(listed, page.entry(Number(pull.GetNumber()), pull.GetUpdatedAt().Time,
				githubPull(pull), pull.GetTitle(), pull.GetBody(), githubLabels(pull.Labels)))
		}
		return listed, response.NextPage != 0, nil
	})
}

func (g *githubAPI) Pull(ctx context.Context, number Number) (Pull, error) {
	pull, _, err := g.rest.PullRequests.Get(ctx, g.owner, g.name, int(number))
	if err != nil {
		return Pull{}, err
	}
	return githubPull(pull), nil
}

func githubPull(pull *github.PullRequest) Pull {
	state := State(pull.GetState())
	if !pull.GetMergedAt().IsZero() {
		state = StateMerged
	}
	return Pull{
		Number: Number(pull.GetNumber()), URL: pull.GetHTMLURL(), State: state, Draft: pull.GetDraft(),
		Author: login(pull.GetUser().GetLogin()),
		Head:   git.OID(pull.GetHead().GetSHA()), Base: pull.GetBase().GetRef(),
	}
}

func (g *githubAPI) Merge(ctx context.Context, number Number, commit git.OID) error {
	pull, _, err := g.rest.PullRequests.Get(ctx, g.owner, g.name, int(number))
	if err != nil {
		return err
	}
	needed, err := needsMerge(githubPull(pull), commit)
	if !needed {
		return err
	}
	// GitHub lets an administrator's token pass over the rules without being asked, so they are looked at first.
	if !slices.Contains([]string{"clean", "unstable", "has_hooks"}, pull.GetMergeableState()) {
		return fmt.Errorf("%w: its state is %q", ErrNotMergeable, pull.GetMergeableState())
	}
	methods, err := g.mergeMethods(ctx)
	if err != nil {
		return err
	}
	err = fmt.Errorf("%w: the repository allows no method", ErrNotMergeable)
	for _, method := range methods {
		options := &github.PullRequestOptions{SHA: string(commit), MergeMethod: method}
		_, _, err = g.rest.PullRequests.Merge(ctx, g.owner, g.name, int(number), "", options)
		// A rule for the branch can forbid a method that the repository allows.
		forbidden := githubStatus(err) == http.StatusMethodNotAllowed && strings.Contains(err.Error(), "not allowed")
		if !forbidden {
			break
		}
	}
	return mergeError(githubStatus(err), err)
}

// mergeMethods lists those that the repository does not forbid. The first keeps the approved commits as they are.
func (g *githubAPI) mergeMethods(ctx context.Context) ([]string, error) {
	repo, _, err := g.rest.Repositories.Get(ctx, g.owner, g.name)
	if err != nil {
		return nil, err
	}
	// Not every token is shown these settings.
	allowed := map[string]*bool{"merge": repo.AllowMergeCommit, "squash": repo.AllowSquashMerge, "rebase": repo.AllowRebaseMerge}
	return slices.DeleteFunc([]string{"merge", "squash", "rebase"}, func(method string) bool {
		return allowed[method] != nil && !*allowed[method]
	}), nil
}
