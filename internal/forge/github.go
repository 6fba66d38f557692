package forge

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/google/go-github/v93/github"
)

// githubPageSize is the most that GitHub puts on a page.
const githubPageSize = 100

// githubAPI is a repository on GitHub or GitHub Enterprise.
type githubAPI struct {
	site
	clients
	rest *github.Client
}

func newGitHub(s site, c clients) (*githubAPI, error) {
	root := s.apiURL()
	rest, err := github.NewClient(
		github.WithHTTPClient(c.api),
		github.WithURLs(&root, &root),
		// The transport reports rate limits, and the caller waits for them.
		github.WithDisableRateLimitCheck(),
	)
	if err != nil {
		return nil, err
	}
	return &githubAPI{s, c, rest}, nil
}

func (g *githubAPI) Self(ctx context.Context) (Login, error) {
	user, _, err := g.rest.Users.Get(ctx, "")
	if githubStatus(err) == http.StatusForbidden {
		// The token of an app, and so that of Actions, is no user's.
		return g.viewer(ctx)
	}
	if err != nil || user.GetLogin() == "" {
		return "", err
	}
	return login(user.GetLogin()), nil
}

func (g *githubAPI) DefaultBranch(ctx context.Context) (string, error) {
	repo, _, err := g.rest.Repositories.Get(ctx, g.owner, g.name)
	return repo.GetDefaultBranch(), err
}

func (g *githubAPI) MayWrite(ctx context.Context, who Login) (bool, error) {
	level, _, err := g.rest.Repositories.GetPermissionLevel(ctx, g.owner, g.name, url.PathEscape(string(who)))
	if githubStatus(err) == http.StatusNotFound {
		// There is no such user, unless it is the repository that cannot be seen.
		_, err := g.DefaultBranch(ctx)
		return false, err
	}
	if err != nil {
		return false, err
	}
	return permitsWriting(level.GetPermission())
}

// permitsWriting reads a permission of either forge.
func permitsWriting(permission string) (bool, error) {
	switch permission {
	case "owner", "admin", "write":
		return true, nil
	case "read", "none":
		return false, nil
	}
	return false, fmt.Errorf("its answer has the unknown permission %q", permission)
}

// githubStatus is the HTTP status with which GitHub has refused a request, or 0.
func githubStatus(err error) int {
	if refusal, ok := errors.AsType[*github.ErrorResponse](err); ok && refusal.Response != nil {
		return refusal.Response.StatusCode
	}
	return 0
}

func fullPages() github.ListOptions { return github.ListOptions{PerPage: githubPageSize} }

// collect reads all that one of the library's iterators yields.
func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	var all []T
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		if len(all) == maxPages*githubPageSize {
			return nil, fmt.Errorf("the list has more than %d pages", maxPages)
		}
		all = append(all, item)
	}
	return all, nil
}
