package forge

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"code.gitea.io/sdk/gitea"
)

// giteaPageSize is the most that Gitea puts on a page, unless its administrator has set another limit.
const giteaPageSize = 50

// giteaAPI is a repository on Gitea or Forgejo.
type giteaAPI struct {
	site
	clients
}

// sdk returns the library's client, which is bound to a context.
func (g *giteaAPI) sdk(ctx context.Context) (*gitea.Client, error) {
	return gitea.NewClient(g.url,
		gitea.SetContext(ctx),
		gitea.SetHTTPClient(g.api),
		// Skip the library's version check: Forgejo's version numbers are not Gitea's.
		gitea.SetGiteaVersion(""),
	)
}

func (g *giteaAPI) repoURL() string {
	return g.apiURL() + "repos/" + url.PathEscape(g.owner) + "/" + url.PathEscape(g.name)
}

// call makes a request below the repository that the library cannot make, or whose answer it misreads.
// The body and the result may be nil. The status is 0 if there was no answer.
func (g *giteaAPI) call(ctx context.Context, method, path string, body, result any) (status int, err error) {
	var sent bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&sent).Encode(body); err != nil {
			return 0, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, g.repoURL()+path, &sent)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := g.api.Do(request)
	if err != nil {
		return 0, err
	}
	answer, readErr := io.ReadAll(response.Body)
	err = errors.Join(readErr, response.Body.Close())
	if response.StatusCode/100 != 2 {
		return response.StatusCode, errors.Join(fmt.Errorf("%s: %s", response.Status, answer), err)
	}
	if err != nil || result == nil {
		return response.StatusCode, err
	}
	return response.StatusCode, json.Unmarshal(answer, result)
}

func giteaPage(number int) gitea.ListOptions {
	return gitea.ListOptions{Page: number, PageSize: giteaPageSize}
}

// giteaStatus is the HTTP status of an answer, or 0 if there was none.
func giteaStatus(response *gitea.Response) int {
	if response == nil || response.Response == nil {
		return 0
	}
	return response.StatusCode
}

func giteaLogin(user *gitea.User) Login {
	if user == nil {
		return ghost
	}
	return login(user.UserName)
}

func (g *giteaAPI) Self(ctx context.Context) (Login, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return "", err
	}
	user, _, err := sdk.GetMyUserInfo()
	if err != nil || user.UserName == "" {
		return "", err
	}
	return giteaLogin(user), nil
}

func (g *giteaAPI) repo(ctx context.Context) (*gitea.Repository, error) {
	sdk, err := g.sdk(ctx)
	if err != nil {
		return nil, err
	}
	repo, _, err := sdk.GetRepo(g.owner, g.name)
	return repo, err
}

func (g *giteaAPI) DefaultBranch(ctx context.Context) (string, error) {
	repo, err := g.repo(ctx)
	if err != nil {
		return "", err
	}
	return repo.DefaultBranch, nil
}
