package hold

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

const refusedMessage = "refused by belay's review gate: only the task's agent may push, and only from a repository under the project; do not retry"

// route is what happens to a push.
type route int

const (
	refused route = iota
	held
	// guarded goes out unless a guard finds something in it.
	guarded
	passed
)

// helper is the remote helper for one URL.
type helper struct {
	state
	// repo is nil under a git ls-remote outside any repository.
	repo   *git.Repo
	config git.Config
	// tips are the branches and the tracking refs, as git found them when it began.
	tips []git.Tip
	// given is the URL as configured or typed, and url is where a push to it goes.
	given string
	url   git.URL
	// remote is the name of the remote at url, or "".
	remote string
	route  route
	// supervised says that belay can send a push of this repository later.
	supervised bool
	// listing is what the remote has said that it has, for a push that goes out at once.
	listing  git.Listing
	messages io.Writer
}

// Serve runs belay as a git remote helper. args are the remote's name and its
// URL, or the single word "withdraw".
func Serve(ctx context.Context, args []string, in io.Reader, out, messages io.Writer) error {
	withdrawing := slices.Equal(args, []string{withdraw})
	if len(args) != 2 && !withdrawing || os.Getenv(variable) == "" {
		return errors.New("this is the remote helper of belay's review gate, and works only inside a task; nothing was pushed")
	}
	h := &helper{given: undivert(args[len(args)-1]), messages: messages}
	data, err := os.ReadFile(filepath.Join(os.Getenv(variable), "state.json"))
	if err == nil {
		err = json.Unmarshal(data, &h.state)
	}
	if err != nil {
		return fmt.Errorf("the task's hold is gone, so nothing was pushed: %w", err)
	}
	if withdrawing {
		return h.withdraw(out)
	}
	if err := h.restoreEnv(); err != nil {
		return err
	}
	if h.Passing {
		ctx = git.ForCaller(ctx)
	}
	ctx = git.WithMemory(ctx)
	if err := h.findRoute(ctx, args[0]); err != nil {
		return err
	}
	return converse(ctx, in, out, h)
}

func (h *helper) withdraw(out io.Writer) error {
	if h.Refuse {
		return errors.New("only the task's agent may withdraw its pushes")
	}
	if err := h.appendLine([]byte(withdraw)); err != nil {
		return err
	}
	_, err := fmt.Fprintln(out, "No push waits any more.")
	return err
}

// findRoute finds the calling repository and the push's destination, and decides what happens to the push.
func (h *helper) findRoute(ctx context.Context, name string) (err error) {
	if h.repo, err = git.Caller(ctx, h.Repos); err != nil {
		return err
	}
	if h.repo == nil {
		h.config, err = git.UserConfig(ctx)
		return err
	}
	err = git.Together(func() (err error) {
		h.config, err = h.repo.Config(ctx)
		return err
	}, func() (err error) {
		h.tips, err = h.repo.Refs(ctx, git.Branches, git.Remotes)
		return err
	})
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	// $PWD may lead through a link, and git counts ".." from the real directory.
	dir = resolved(dir)
	h.url = h.config.PushURL(name, h.given)
	// A remote's relative path was written for the main working tree.
	if at, local := localPath(h.url, dir); local && h.repo.GitDir != h.repo.CommonDir && h.config.URLs(name) != nil {
		if _, err := os.Stat(at); err != nil {
			dir = filepath.Dir(string(h.repo.CommonDir))
		}
	}
	target := locate(h.url, dir)
	// The helper's own git, and belay's later, may start in another directory.
	if at, local := localPath(h.url, dir); local && dir != string(h.repo.Top) {
		h.url = git.URL(at)
	}
	for _, remote := range append([]string{name}, h.config.Subsections("remote")...) {
		if slices.ContainsFunc(h.config.URLs(remote), func(url git.URL) bool { return locate(url, dir) == target }) {
			h.remote = remote
			break
		}
	}
	h.route = h.routeTo(ctx, target)
	return nil
}

// routeTo lets a push through only to a scratch repository, such as a test suite's. Any other is guarded, held or refused.
func (h *helper) routeTo(ctx context.Context, target place) route {
	known := slices.ContainsFunc(h.Repos, func(repo *git.Repo) bool { return repo.CommonDir == h.repo.CommonDir })
	h.supervised = known || within(string(h.repo.CommonDir), string(h.Workspace))
	switch {
	case slices.Contains(h.Remotes, target):
	case target.under(string(h.Workspace)) && (!known || h.remote == "" || isScratch(ctx, h.repo, target)):
		return passed
	case h.supervised && h.remote != "":
	case target.Host == loopback || target.under(h.Temp) || target.under(os.TempDir()) || target.under("/tmp"):
		return passed
	}
	switch {
	case h.Refuse:
		return refused
	case h.Passing:
		return guarded
	case h.supervised:
		return held
	}
	return refused
}

func (h *helper) list(ctx context.Context, forPush bool) (listing git.Listing, sha256 bool, err error) {
	switch {
	case !forPush:
		// The rule for a pushurl also catches a fetch from the same URL.
		listing, err = h.repo.ListRemote(ctx, h.config.FetchURL(h.given))
		return listing, false, err
	case h.repo == nil:
		return listing, false, errors.New("git is pushing from no repository")
	case h.route == passed, h.route == guarded:
		if h.route == guarded && h.Guards != nil && h.Guards.Runs(task.Secret) {
			h.Guards.Secrets.Prepare()
		}
		h.listing, err = h.repo.ListRemote(ctx, h.url)
		listing = git.Listing{Refs: h.listing.Refs}
	default:
		listing, err = h.lastKnownRefs(ctx)
	}
	return listing, h.repo.SHA256, err
}

func (h *helper) fetch(ctx context.Context, names []git.OID, opts options) error {
	if h.repo == nil {
		return errors.New("git is fetching into no repository")
	}
	return h.repo.FetchObjects(ctx, h.config.FetchURL(h.given), names, opts.depth...)
}

func (h *helper) push(ctx context.Context, requests []request, opts options) (map[git.Ref]string, error) {
	switch h.route {
	case passed, guarded:
		return h.pass(ctx, requests, opts)
	case held:
		return h.hold(ctx, requests, opts)
	default:
		answers := map[git.Ref]string{}
		for _, r := range requests {
			answers[r.to] = refusedMessage
		}
		return answers, nil
	}
}
