// Package forge reads and writes issues, pull requests and checks on GitHub, Gitea and Forgejo.
package forge

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
)

const (
	dotCom = "github.com"
	// tenancy is the domain of GitHub Enterprise Cloud with data residency.
	tenancy = ".ghe.com"
)

// Kind is a forge's API.
type Kind string

// The APIs that belay speaks. Forgejo has the same API as Gitea.
const (
	GitHub Kind = "github"
	Gitea  Kind = "gitea"
)

// Settings say how to reach a repository.
type Settings struct {
	// Kind and URL name a forge other than github.com.
	Kind Kind
	URL  string
	// Fork is set if belay's branches are pushed to a fork of the repository, on the same forge.
	Fork git.URL
	// Cache is a directory of its own for answers, which are kept for conditional requests. With "" none are kept.
	Cache string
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

// repository names one on a forge.
type repository struct{ owner, name string }

// site is a repository, its forge, and the token for that.
type site struct {
	kind Kind
	url  string
	repository
	token string
	// fork has belay's branches. It is zero if the repository has them itself.
	fork repository
}

// Find returns the forge of a remote, with its token, and makes no request. The token goes only to
// github.com or to a host that the user has named, never to one that is known only from the remote's URL.
func Find(ctx context.Context, remote git.URL, settings Settings) (API, error) {
	s, err := locate(ctx, remote, settings)
	if err != nil {
		return nil, err
	}
	return s.connect(settings.Cache)
}

func (s site) connect(cache string) (API, error) {
	clients, err := newClients(s, cache)
	if err != nil {
		return nil, err
	}
	if s.kind == Gitea {
		return masked{&giteaAPI{s, clients}, s}, nil
	}
	api, err := newGitHub(s, clients)
	if err != nil {
		return nil, err
	}
	return masked{api, s}, nil
}

func locate(ctx context.Context, remote git.URL, settings Settings) (site, error) {
	host := hostOf(remote)
	s := site{kind: cmp.Or(settings.Kind, Gitea), url: strings.TrimSuffix(settings.URL, "/")}
	switch {
	case host == dotCom:
		s.kind, s.url = GitHub, "https://"+dotCom
	case s.url == "" && host != "" && strings.EqualFold(host, os.Getenv("GH_HOST")):
		s.kind, s.url = GitHub, "https://"+host
	case s.url == "":
		return site{}, fault.Usage.Errorf("belay does not know the forge of %s; "+
			"name it with: belay config set forge.url https://HOST (and forge.kind github, if it is not Gitea or Forgejo)", remote.Shown())
	}
	forgeURL, err := url.Parse(s.url)
	if err != nil {
		return site{}, fault.Usage.Errorf("forge.url is no URL; correct it with: belay config set forge.url URL")
	}
	s.repository, err = repositoryAt(remote, "remote", forgeURL.Hostname())
	if err != nil {
		return site{}, err
	}
	if settings.Fork != "" {
		s.fork, err = repositoryAt(settings.Fork, "fork", forgeURL.Hostname())
		if err != nil {
			return site{}, err
		}
	}
	if strings.EqualFold(s.fork.owner, s.owner) && strings.EqualFold(s.fork.name, s.name) {
		s.fork = repository{}
	}
	if strings.EqualFold(forgeURL.Hostname(), dotCom) {
		// However forge.url spells github.com, the token goes over TLS to the usual port.
		s.kind, s.url = GitHub, "https://"+dotCom
		forgeURL.Host = dotCom
	}
	if strings.HasSuffix(strings.ToLower(forgeURL.Hostname()), tenancy) {
		forgeURL.Host = strings.ToLower(forgeURL.Hostname())
		s.kind, s.url = GitHub, "https://"+forgeURL.Host
	}
	err = s.findToken(ctx, forgeURL.Host)
	return s, err
}

// hostOf returns the host of a remote in lower case. GitHub's second host for SSH counts as its first.
func hostOf(remote git.URL) string {
	host, _ := remote.Split()
	host = strings.ToLower(host)
	if host == "ssh."+dotCom {
		return dotCom
	}
	return host
}

// repositoryAt reads the owner and the name from an address. Only an HTTP address must
// be on the forge's host: one for SSH may be an alias. The role is what an error calls it.
func repositoryAt(address git.URL, role, forgeHost string) (repository, error) {
	_, path := address.Split()
	names := strings.Split(strings.TrimSuffix(strings.Trim(path, "/"), ".git"), "/")
	if len(names) < 2 {
		return repository{}, fault.Usage.Errorf("the %s %s names no owner and repository", role, address.Shown())
	}
	host := hostOf(address)
	if strings.HasPrefix(string(address), "http") && !strings.EqualFold(host, forgeHost) {
		return repository{}, fault.Usage.Errorf("the %s is on %s, and forge.url on %s; correct it with: belay config set forge.url URL",
			role, host, forgeHost)
	}
	return repository{owner: names[len(names)-2], name: names[len(names)-1]}, nil
}

// forked reports whether belay's branches are in a fork.
func (s site) forked() bool { return s.fork != repository{} }

// head names one of belay's branches as a new pull request must.
func (s site) head(branch string) string {
	if s.forked() {
		return s.fork.owner + ":" + branch
	}
	return branch
}

// apiURL is the root of the REST API, with a slash at its end.
func (s site) apiURL() string {
	switch {
	case s.kind == Gitea:
		return s.url + "/api/v1/"
	case s.url == "https://"+dotCom || strings.HasSuffix(s.url, tenancy):
		return strings.Replace(s.url, "://", "://api.", 1) + "/"
	}
	return strings.TrimSuffix(s.url, "/api/v3") + "/api/v3/"
}
