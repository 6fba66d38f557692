package proposal

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/record"
)

// upstream and origin are the usual names for a repository and for one's fork of it.
const upstream, origin = "upstream", "origin"

// Remotes are the two sides of a pull request. They differ where it comes from a fork.
type Remotes struct {
	// Base has the branch that it is for, and Head is where belay pushes.
	Base, Head Remote
}

// Remote is one of the repository's.
type Remote struct {
	Name string
	// Address names its forge.
	Address git.URL
	url     git.URL
	repo    *git.Repo
	config  git.Config
}

// FindRemotes returns those of a pull request for the branch base.
func FindRemotes(ctx context.Context, repo *git.Repo, settings config.Forge, base string) (Remotes, error) {
	c, err := repo.Config(ctx)
	if err != nil {
		return Remotes{}, err
	}
	named := func(name string, forPush bool) Remote { return remoteOf(repo, c, name, forPush) }
	head := named(c.DefaultRemote(base), true)
	pushChosen := cmp.Or(c.Get("branch."+base+".pushremote"), c.Get("remote.pushdefault")) != ""
	if head.Name == upstream && !pushChosen && head.sharesHost(named(origin, true)) {
		head = named(origin, true)
	}
	if head.url == "" {
		return Remotes{}, fault.Usage.Errorf("the repository has no remote for a pull request; add one with: git remote add origin URL")
	}
	candidates := []Remote{named(upstream, false), named(c.Get("branch."+base+".remote"), false)}
	i := slices.IndexFunc(candidates, head.sharesHost)
	switch {
	case settings.Remote != "" && named(settings.Remote, false).url == "":
		return Remotes{}, fault.Usage.Errorf("there is no remote %s; correct that with: belay config set forge.remote NAME", settings.Remote)
	case settings.Remote != "" && settings.Remote != head.Name:
		return Remotes{named(settings.Remote, false), head}, nil
	case settings.Remote == "" && i >= 0 && candidates[i].Name != head.Name:
		return Remotes{candidates[i], head}, nil
	}
	return Remotes{head, head}, nil
}

func remoteOf(repo *git.Repo, c git.Config, name string, forPush bool) Remote {
	r := Remote{Name: name, repo: repo, config: c}
	configured := c.Get("remote." + name + ".url")
	if urls := c.PushURLs(name); forPush && len(urls) > 0 {
		r.url = urls[0]
	} else if configured != "" {
		r.url = c.FetchURL(configured)
	}
	// If a rewrite rule points at a local mirror, only the configured URL names the forge.
	r.Address = r.url
	if host, _ := r.url.Split(); host == "" {
		r.Address = git.URL(configured)
	}
	return r
}

func (r Remote) sharesHost(other Remote) bool {
	own, _ := r.Address.Split()
	host, _ := other.Address.Split()
	return host != "" && strings.EqualFold(own, host)
}

// Fork is the address of the fork, or "" if there is none.
func (r Remotes) Fork() git.URL {
	if r.Base.Address == r.Head.Address {
		return ""
	}
	return r.Head.Address
}

// Push describes a push to one of its branches, as yet without a commit.
func (r Remote) Push(branch string) *gate.Delivery {
	d := &gate.Delivery{HeldPush: gate.HeldPush{Repo: r.repo, Remote: r.Name, URL: r.url}}
	d.To = git.BranchRef(branch)
	d.Tracking = r.config.Tracking(r.Name, d.To)
	return d
}

// Tip fetches one of its branches, and moves no ref. Its commit is "" if there is no such branch.
func (r Remote) Tip(ctx context.Context, branch string) (record.Side, error) {
	commit, err := publish.Tip(ctx, r.Push(branch))
	return record.Side{Name: r.Name + "/" + branch, Commit: commit}, err
}
