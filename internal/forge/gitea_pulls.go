package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"github.com/belay-run/belay/internal/git"
)

func (g *giteaAPI) Open(ctx context.Context, r Request) (Opened, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return Opened{}, err
	}
	pull, err := g.newestPull(sdk, r.Head, gitea.StateOpen)
	if err != nil {
		return Opened{}, err
	}
	exists := pull != nil
	if exists {
		edit := gitea.EditPullRequestOption{Title: pull.Title, Body: &r.Body}
		pull, _, err = sdk.EditPullRequest(g.owner, g.name, pull.Index, edit)
	} else {
		create := gitea.CreatePullRequestOption{Head: g.head(r.Head), Base: r.Base, Title: r.Title, Body: r.Body}
		pull, _, err = sdk.CreatePullRequest(g.owner, g.name, create)
	}
	if err != nil {
		return Opened{}, err
	}
	return Opened{URL: pull.HTMLURL, Number: pull.Index, Updated: exists}, nil
}

func (g *giteaAPI) PullFor(ctx context.Context, branch string) (*Pull, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return nil, err
	}
	pull, err := g.newestPull(sdk, branch, gitea.StateAll)
	if err != nil || pull == nil {
		return nil, err
	}
	return new(giteaPull(pull)), nil
}

// newestPull returns the newest pull request in a state for one of belay's branches, or nil.
// Gitea has no filter for the head, so this reads the list, newest first, until it finds one.
func (g *giteaAPI) newestPull(sdk *gitea.Client, branch string, state gitea.StateType) (*gitea.PullRequest, error) {
	found, err := allPages(func(page int) ([]*gitea.PullRequest, bool, error) {
		pulls, response, err := sdk.ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{State: state, ListOptions: giteaPage(page)})
		if err != nil {
			return nil, false, err
		}
		for _, pull := range pulls {
			if g.isFrom(pull, branch) {
				return []*gitea.PullRequest{pull}, false, nil
			}
		}
		return nil, response.NextPage != 0, nil
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// isFrom reports whether a pull request is for one of belay's branches.
func (g *giteaAPI) isFrom(pull *gitea.PullRequest, branch string) bool {
	if pull == nil || pull.Head == nil || pull.Base == nil {
		return false
	}
	// Once the branch is deleted, only the label has its name.
	if pull.Head.Ref != branch && pull.Head.Name != branch {
		return false
	}
	if !g.forked() {
		return pull.Head.RepoID == pull.Base.RepoID
	}
	return pull.Head.Repository != nil && strings.EqualFold(pull.Head.Repository.FullName, g.fork.owner+"/"+g.fork.name)
}

func (g *giteaAPI) OpenPulls(ctx context.Context) ([]Listed, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return nil, err
	}
	return allPages(func(number int) ([]Listed, bool, error) {
		asked := time.Now()
		pulls, response, err := sdk.ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{State: gitea.StateOpen, ListOptions: giteaPage(number)})
		if err != nil {
			return nil, false, err
		}
		page := newListing(response.Header, asked)
		var listed []Listed
		for _, pull := range pulls {
			if pull == nil || pull.Updated == nil {
				return nil, false, fmt.Errorf("page %d has an entry that is no pull request", number)
			}
			listed = append(listed, page.entry(Number(pull.Index), *pull.Updated,
				giteaPull(pull), pull.Title, pull.Body, giteaLabels(pull.Labels), pull.Comments, pull.ReviewComments))
		}
		return listed, response.NextPage != 0, nil
	})
}

func (g *giteaAPI) Pull(ctx context.Context, number Number) (Pull, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return Pull{}, err
	}
	pull, _, err := sdk.GetPullRequest(g.owner, g.name, int64(number))
	if err != nil {
		return Pull{}, err
	}
	return giteaPull(pull), nil
}

func giteaPull(pull *gitea.PullRequest) Pull {
	read := Pull{Number: Number(pull.Index), URL: pull.HTMLURL, State: State(pull.State), Draft: pull.Draft, Author: giteaLogin(pull.Poster)}
	if pull.HasMerged {
		read.State = StateMerged
	}
	if pull.Head != nil {
		read.Head = git.OID(pull.Head.Sha)
	}
	if pull.Base != nil {
		read.Base = pull.Base.Ref
	}
	return read
}

func (g *giteaAPI) Merge(ctx context.Context, number Number, commit git.OID) error {
	pull, err := g.Pull(ctx, number)
	if err != nil {
		return err
	}
	needed, err := needsMerge(pull, commit)
	if !needed {
		return err
	}
	repo, err := g.repo(ctx)
	if err != nil {
		return err
	}
	style, err := giteaMergeStyle(repo)
	if err != nil {
		return err
	}
	// The rules bind an administrator too, without ForceMerge. The library's call would lose the reason for a refusal.
	merge := gitea.MergePullRequestOption{Style: style, HeadCommitId: string(commit)}
	status, err := g.call(ctx, http.MethodPost, fmt.Sprintf("/pulls/%d/merge", number), merge, nil)
	return mergeError(status, err)
}

// giteaMergeStyle returns the repository's default style, or another if that is not allowed.
func giteaMergeStyle(repo *gitea.Repository) (gitea.MergeStyle, error) {
	allowed := map[gitea.MergeStyle]bool{
		"merge": repo.AllowMerge, "fast-forward-only": repo.AllowFastForwardOnlyMerge,
		"squash": repo.AllowSquash, "rebase": repo.AllowRebase, "rebase-merge": repo.AllowRebaseMerge,
	}
	for _, style := range []gitea.MergeStyle{repo.DefaultMergeStyle, "merge", "fast-forward-only", "squash", "rebase", "rebase-merge"} {
		if allowed[style] {
			return style, nil
		}
	}
	return "", fmt.Errorf("%w: the repository allows no method", ErrNotMergeable)
}
