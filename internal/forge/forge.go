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
	dotCom   = "github.com"
	patience = time.Minute
)

// Kind is a forge's API.
type Kind string

// Forgejo speaks Gitea's.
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
	// Updated says that it was open already.
	Updated bool `json:"updated"`
}

// Forge is one repository on a forge.
type Forge struct {
	kind             Kind
	url, owner, name string
	token            string
}

// Find works out the forge of a remote, and its token. A remote's address never
// says where a token goes: that is github.com, or a host that the user has named.
func Find(ctx context.Context, remote git.URL, settings Settings) (*Forge, error) {
	host, path := remote.Split()
	names := strings.Split(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/")
	f := &Forge{kind: cmp.Or(settings.Kind, Gitea), url: strings.TrimSuffix(settings.URL, "/")}
	switch host = strings.ToLower(host); {
	case host == dotCom || host == "ssh."+dotCom:
		f.kind, f.url = GitHub, "https://"+dotCom
	case f.url == "" && host != "" && strings.EqualFold(host, os.Getenv("GH_HOST")):
		f.kind, f.url = GitHub, "https://"+host
	case f.url == "":
		return nil, fault.Usage.Errorf("belay does not know the forge of %s; name it with: belay config set forge.url https://HOST (and forge.kind github, if it is not Gitea or Forgejo)", remote.Shown())
	}
	named, err := url.Parse(f.url)
	if err != nil || len(names) < 2 {
		return nil, fault.Usage.Errorf("the remote %s names no owner and repository", remote.Shown())
	}
	if strings.HasPrefix(string(remote), "http") && !strings.EqualFold(host, named.Hostname()) {
		return nil, fault.Usage.Errorf("the remote is on %s, and forge.url on %s; correct it with: belay config set forge.url URL", host, named.Hostname())
	}
	if strings.EqualFold(named.Hostname(), dotCom) {
		// However it was spelled, its token goes over TLS to the usual port.
		f.kind, f.url, named.Host = GitHub, "https://"+dotCom, dotCom
	}
	f.owner, f.name = names[len(names)-2], names[len(names)-1]
	return f, f.findToken(ctx, named.Host)
}

func (f *Forge) findToken(ctx context.Context, host string) error {
	variables, forDotCom := []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}, []string{"GH_TOKEN", "GITHUB_TOKEN"}
	if host == dotCom {
		variables = forDotCom
	} else if f.kind == GitHub {
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	if f.token = cmp.Or(os.Getenv(variables[0]), os.Getenv(variables[1])); f.token != "" {
		return nil
	}
	fix := "set " + variables[0]
	if f.kind == GitHub {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		out := &text.TailBuffer{Limit: 4096}
		// gh can answer for another host with github.com's token, if it sees one.
		env := proc.Environ().Without(forDotCom...)
		exit, err := proc.Run(ctx, proc.Command{Argv: []string{"gh", "auth", "token", "--hostname", host}, Env: env, Stdout: out})
		if f.token = strings.TrimSpace(out.String()); err == nil && exit.Code == 0 && f.token != "" {
			return nil
		}
		fix += " or run: gh auth login --hostname " + host
	}
	return fault.Usage.Errorf("there is no token for %s; %s", host, fix)
}

// Open opens a pull request, or replaces the body of the one that is open for its head.
func (f *Forge) Open(ctx context.Context, r Request) (opened Opened, err error) {
	// Both libraries would send the token wherever a redirect leads.
	client := &http.Client{Timeout: patience, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || next.URL.Scheme != via[0].URL.Scheme || len(via) > 5 {
			return fmt.Errorf("it redirects to %s, which gets no token", next.URL.Host)
		}
		return nil
	}}
	if f.kind == GitHub {
		opened, err = f.onGitHub(ctx, client, r)
	} else {
		opened, err = f.onGitea(ctx, client, r)
	}
	if err == nil && opened.Number == 0 {
		err = errors.New("its answer names no pull request; check forge.url and forge.kind")
	}
	if err != nil {
		return opened, fmt.Errorf("open the pull request on %s: %s", f.url, text.Line(strings.ReplaceAll(err.Error(), f.token, "[masked]"), 1000))
	}
	return opened, nil
}
