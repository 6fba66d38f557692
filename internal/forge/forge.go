// Package forge opens pull requests on GitHub, Gitea and Forgejo.
package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	dotCom = "github.com"
	// tenancy is the domain of GitHub Enterprise Cloud with data residency.
	tenancy = ".ghe.com"
	// timeout bounds each request, and the call to gh.
	timeout      = time.Minute
	maxRedirects = 5
)

// Kind is a forge's API.
type Kind string

// The APIs that belay speaks. Forgejo has the same API as Gitea.
const (
	GitHub Kind = "github"
	Gitea  Kind = "gitea"
)

// Settings name a forge other than github.com.
type Settings struct {
	Kind Kind
	URL  string
}

// Request is a pull request to open, or to bring up to date.
type Request struct{ Head, Base, Title, Body string }

// Opened is a pull request on its forge.
type Opened struct {
	URL    string `json:"url"`
	Number int64  `json:"number"`
	// Updated is true if the pull request was already open.
	Updated bool `json:"updated"`
}

// Forge is one repository on a forge.
type Forge struct {
	kind             Kind
	url, owner, name string
	token            string
}

// Find returns the forge of a remote, with its token. The token goes only to github.com
// or to a host that the user has named, never to one that is known only from the remote's URL.
func Find(ctx context.Context, remote git.URL, settings Settings) (*Forge, error) {
	host, path := remote.Split()
	host = strings.ToLower(host)
	names := strings.Split(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/")
	f := &Forge{kind: cmp.Or(settings.Kind, Gitea), url: strings.TrimSuffix(settings.URL, "/")}
	switch {
	case host == dotCom || host == "ssh."+dotCom:
		f.kind, f.url = GitHub, "https://"+dotCom
	case f.url == "" && host != "" && strings.EqualFold(host, os.Getenv("GH_HOST")):
		f.kind, f.url = GitHub, "https://"+host
	case f.url == "":
		return nil, fault.Usage.Errorf("belay does not know the forge of %s; "+
			"name it with: belay config set forge.url https://HOST (and forge.kind github, if it is not Gitea or Forgejo)", remote.Shown())
	}
	forgeURL, err := url.Parse(f.url)
	if err != nil || len(names) < 2 {
		return nil, fault.Usage.Errorf("the remote %s names no owner and repository", remote.Shown())
	}
	if strings.HasPrefix(string(remote), "http") && !strings.EqualFold(host, forgeURL.Hostname()) {
		return nil, fault.Usage.Errorf("the remote is on %s, and forge.url on %s; correct it with: belay config set forge.url URL",
			host, forgeURL.Hostname())
	}
	if strings.EqualFold(forgeURL.Hostname(), dotCom) {
		// However forge.url spells github.com, the token goes over TLS to the usual port.
		f.kind, f.url = GitHub, "https://"+dotCom
		forgeURL.Host = dotCom
	}
	if strings.HasSuffix(strings.ToLower(forgeURL.Hostname()), tenancy) {
		forgeURL.Host = strings.ToLower(forgeURL.Hostname())
		f.kind, f.url = GitHub, "https://"+forgeURL.Host
	}
	f.owner, f.name = names[len(names)-2], names[len(names)-1]
	return f, f.findToken(ctx, forgeURL.Host)
}

// findToken sets f.token from the environment or, for GitHub, from gh.
func (f *Forge) findToken(ctx context.Context, host string) error {
	variables := []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}
	if host == dotCom || strings.HasSuffix(host, tenancy) {
		variables = []string{"GH_TOKEN", "GITHUB_TOKEN"}
	} else if f.kind == GitHub {
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	f.token = cmp.Or(os.Getenv(variables[0]), os.Getenv(variables[1]))
	if f.token == "" && f.kind == GitHub {
		f.token = tokenFromGH(ctx, host)
	}
	if f.token != "" {
		return nil
	}
	remedy := "set " + variables[0]
	if f.kind == GitHub {
		remedy += " or run: gh auth login --hostname " + host
	}
	return fault.Usage.Errorf("there is no token for %s; %s", host, remedy)
}

// tokenFromGH returns the token that the gh program has for host, or "".
func tokenFromGH(ctx context.Context, host string) string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out := &text.TailBuffer{Limit: 4096}
	exit, err := proc.Run(ctx, proc.Command{
		Argv: []string{"gh", "auth", "token", "--hostname", host},
		// gh can answer for another host with github.com's token, if it sees one.
		Env:    proc.Environ().Without("GH_TOKEN", "GITHUB_TOKEN"),
		Stdout: out,
	})
	if err != nil || exit.Code != 0 {
		return ""
	}
	return strings.TrimSpace(out.String())
}

// Open opens a pull request, or replaces the body of the one that is open for its head.
func (f *Forge) Open(ctx context.Context, r Request) (opened Opened, err error) {
	client := &http.Client{Timeout: timeout, CheckRedirect: stayOnHost}
	if f.kind == GitHub {
		opened, err = f.openOnGitHub(ctx, client, r)
	} else {
		opened, err = f.openOnGitea(ctx, client, r)
	}
	if err == nil && opened.Number == 0 {
		err = errors.New("its answer names no pull request; check forge.url and forge.kind")
	}
	if err != nil {
		masked := strings.ReplaceAll(err.Error(), f.token, "[masked]")
		return opened, fmt.Errorf("open the pull request on %s: %s", f.url, text.Line(masked, 1000))
	}
	return opened, nil
}

// stayOnHost refuses a redirect to another host or scheme.
// The GitHub and Gitea libraries would both send the token wherever it leads.
func stayOnHost(next *http.Request, via []*http.Request) error {
	first := via[0].URL
	if next.URL.Host != first.Host || next.URL.Scheme != first.Scheme || len(via) > maxRedirects {
		return fmt.Errorf("it redirects to %s, which gets no token", next.URL.Host)
	}
	return nil
}
