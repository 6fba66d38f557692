package forge

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
)

// Each token is its variable's name. Find makes no request, and has no gh to ask.
func TestATokenGoesOnlyToItsHost(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("GH_HOST", "corp.invalid")
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITEA_TOKEN"} {
		t.Setenv(name, name)
	}
	onDotCom := Forge{GitHub, "https://github.com", "o", "r", "GH_TOKEN"}
	for _, c := range []struct {
		remote   git.URL
		settings Settings
		want     Forge
		refusal  string
	}{
		{remote: "https://github.com/o/r.git", want: onDotCom},
		{remote: "git@GitHub.com:o/r", want: onDotCom},
		{remote: "ssh://git@ssh.github.com:443/o/r.git/", want: onDotCom},
		{remote: "http://github.com/o/r", settings: Settings{Gitea, "https://tea.invalid"}, want: onDotCom},
		{remote: "alias:o/r", settings: Settings{Gitea, "http://GitHub.com"}, want: onDotCom},
		{remote: "git@corp.invalid:o/r", want: Forge{GitHub, "https://corp.invalid", "o", "r", "GH_ENTERPRISE_TOKEN"}},
		{remote: "https://tea.invalid/git/o/r", settings: Settings{URL: "https://tea.invalid/git/"}, want: Forge{Gitea, "https://tea.invalid/git", "o", "r", "GITEA_TOKEN"}},
		{remote: "t@team.ghe.com:o/r", settings: Settings{URL: "http://Team.ghe.com/"}, want: Forge{GitHub, "https://team.ghe.com", "o", "r", "GH_TOKEN"}},
		{remote: "https://github.com.other.invalid/o/r", refusal: "does not know the forge"},
		{remote: "https://github.com@other.invalid/o/r", refusal: "does not know the forge"},
		{remote: "https://other.invalid/o/r", settings: Settings{URL: "https://tea.invalid"}, refusal: "the remote is on other.invalid"},
		{remote: "https://github.com/r", refusal: "names no owner"},
	} {
		got, err := Find(t.Context(), c.remote, c.settings)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", c.remote, err, c.refusal)
			}
		} else if err != nil || *got != c.want {
			t.Errorf("%s: got %+v, %v; want %+v", c.remote, got, err, c.want)
		}
	}
}

func TestARedirectToAnotherServerIsNotFollowed(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server got a request") }))
	defer other.Close()
	named := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer named.Close()
	for _, kind := range []Kind{GitHub, Gitea} {
		_, err := (&Forge{kind, named.URL, "o", "r", "secret"}).Open(t.Context(), Request{Head: "h", Base: "b"})
		if err == nil || !strings.Contains(err.Error(), "gets no token") {
			t.Errorf("%s: got %v, want a refusal", kind, err)
		}
	}
}

func TestAnEmptyAnswerIsNoPullRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for _, kind := range []Kind{GitHub, Gitea} {
		if opened, err := (&Forge{kind, server.URL, "o", "r", "secret"}).Open(t.Context(), Request{Head: "h", Base: "b"}); err == nil {
			t.Errorf("%s: opened %+v", kind, opened)
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestGHEHasItsAPIOnAHostOfItsOwn(t *testing.T) {
	client := &http.Client{Transport: roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.ErrUnsupported })}
	_, err := (&Forge{GitHub, "https://team.ghe.com", "o", "r", "token"}).openOnGitHub(t.Context(), client, Request{})
	if err == nil || !strings.Contains(err.Error(), "https://api.team.ghe.com/repos/o/r/pulls") {
		t.Errorf("got %v", err)
	}
}
