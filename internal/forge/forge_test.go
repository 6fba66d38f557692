package forge

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
)

func on(kind Kind, url, token string) site {
	return site{kind: kind, url: url, repository: repository{"o", "r"}, token: token}
}

func connect(t *testing.T, kind Kind, url string) API {
	t.Helper()
	api, err := on(kind, url, "secret").connect("")
	if err != nil {
		t.Fatal(err)
	}
	return api
}

// Each token is its variable's name. Find makes no request, and has no gh to ask.
func TestATokenGoesOnlyToItsHost(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("GH_HOST", "corp.invalid")
	for _, name := range []string{"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITEA_TOKEN"} {
		t.Setenv(name, name)
	}
	onDotCom := on(GitHub, "https://github.com", "GH_TOKEN")
	for _, c := range []struct {
		remote   git.URL
		settings Settings
		want     site
		refusal  string
	}{
		{remote: "https://github.com/o/r.git", want: onDotCom},
		{remote: "git@GitHub.com:o/r", want: onDotCom},
		{remote: "ssh://git@ssh.github.com:443/o/r.git/", want: onDotCom},
		{remote: "http://github.com/o/r", settings: Settings{Kind: Gitea, URL: "https://tea.invalid"}, want: onDotCom},
		{remote: "alias:o/r", settings: Settings{Kind: Gitea, URL: "http://GitHub.com"}, want: onDotCom},
		{remote: "git@corp.invalid:o/r", want: on(GitHub, "https://corp.invalid", "GH_ENTERPRISE_TOKEN")},
		{remote: "https://tea.invalid/git/o/r", settings: Settings{URL: "https://tea.invalid/git/"}, want: on(Gitea, "https://tea.invalid/git", "GITEA_TOKEN")},
		{remote: "t@team.ghe.com:o/r", settings: Settings{URL: "http://Team.ghe.com/"}, want: on(GitHub, "https://team.ghe.com", "GH_TOKEN")},
		{remote: "https://github.com.other.invalid/o/r", refusal: "does not know the forge"},
		{remote: "https://github.com@other.invalid/o/r", refusal: "does not know the forge"},
		{remote: "https://other.invalid/o/r", settings: Settings{URL: "https://tea.invalid"}, refusal: "the remote is on other.invalid"},
		{remote: "https://github.com/r", refusal: "names no owner"},
		{remote: "https://github.com/o/r", settings: Settings{Fork: "git@github.com:O/R.git"}, want: onDotCom},
		{remote: "https://github.com/o/r", settings: Settings{Fork: "https://other.invalid/me/r"}, refusal: "the fork is on other.invalid"},
	} {
		got, err := locate(t.Context(), c.remote, c.settings)
		if c.refusal != "" {
			if err == nil || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%s: got %v, want %q", c.remote, err, c.refusal)
			}
		} else if err != nil || got != c.want {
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
		_, err := connect(t, kind, named.URL).Open(t.Context(), Request{Head: "h", Base: "b"})
		if err == nil || !strings.Contains(err.Error(), "gets no token") {
			t.Errorf("%s: got %v, want a refusal", kind, err)
		}
	}
}

func TestAnEmptyAnswerIsNoPullRequest(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	for _, kind := range []Kind{GitHub, Gitea} {
		if opened, err := connect(t, kind, server.URL).Open(t.Context(), Request{Head: "h", Base: "b"}); err == nil {
			t.Errorf("%s: opened %+v", kind, opened)
		}
	}
}

func TestWhereGitHubHasItsAPI(t *testing.T) {
	for url, want := range map[string]string{
		"https://github.com":          "https://api.github.com/",
		"https://team.ghe.com":        "https://api.team.ghe.com/",
		"https://corp.invalid":        "https://corp.invalid/api/v3/",
		"https://corp.invalid/api/v3": "https://corp.invalid/api/v3/",
	} {
		if got := on(GitHub, url, "token").apiURL(); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}
