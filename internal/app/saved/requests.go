package saved

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/mailbox"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/vault"
)

// The fence keeps a task from writing to the vault. So a task that wants its work saved leaves a request
// in git's directory, and the run that started it answers there.

const requestTimeout = 10 * time.Minute

func (h Handler) requests(repo *git.Repo) mailbox.Box[Scope, []Salvaged] {
	return mailbox.Box[Scope, []Salvaged](repo.OwnFile("requests-" + userdir.NameFor(h.Home.Dir.Root)))
}

// fencedOut returns the project's repository if this process may not write to its vault, and otherwise nil.
func (h Handler) fencedOut(ctx context.Context) (*git.Repo, error) {
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil || vault.Existing(repo) == nil {
		return nil, err
	}
	probe, err := os.CreateTemp(vault.Existing(repo).Dir(), ".probe-")
	if errors.Is(err, fs.ErrPermission) {
		return repo, nil
	} else if err != nil {
		return nil, err
	}
	return nil, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// askRun has the project's run save what is in scope.
func (h Handler) askRun(ctx context.Context, repo *git.Repo, scope Scope) ([]Salvaged, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	salvaged, err := h.requests(repo).Ask(ctx, scope, func() bool {
		_, running, err := h.Home.Dir.Runner()
		return running && err == nil
	})
	if errors.Is(err, mailbox.ErrUnanswered) {
		err = fmt.Errorf("nothing was saved: the vault cannot be written from here, and %w", err)
	}
	return salvaged, err
}

// Serve answers the requests of the project's tasks until stop is called.
func (h Handler) Serve(ctx context.Context) (stop func() error) {
	find := sync.OnceValue(func() mailbox.Box[Scope, []Salvaged] {
		// The run itself reports a repository that cannot be used.
		if repo, _ := h.Home.Dir.Repo(ctx); repo != nil {
			return h.requests(repo)
		}
		return ""
	})
	return mailbox.Serve(ctx, find, func(ctx context.Context, scope Scope) ([]Salvaged, error) {
		return h.salvage(context.WithoutCancel(ctx), scope, false)
	})
}
