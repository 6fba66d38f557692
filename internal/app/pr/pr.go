// Package pr opens pull requests, for a task, for a run or for a feature, and adds to those that are open.
package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/proposal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

var errNothingNew = errors.New("there is nothing to propose")

// offer is a commit to push as a branch, and to open a pull request for.
type offer struct {
	head         git.OID
	branch, base string
	title        string
	tasks        []*record.Task
	// origin is who chose the commits.
	origin approval.Origin
	// vet, if set, may refuse what the push would add to the remote, for a reason that the ledger does not know.
	vet func(adds []git.OID) error
}

// Destination finds that of a pull request for base. The forge of a feature is its project's, which may have been named since.
func (h Handler) Destination(ctx context.Context, repo *git.Repo, settings *config.Config, base string) (to proposal.Destination, err error) {
	if err := settings.Team.Broken(); err != nil {
		return to, err
	}
	family := statedir.Dir{Root: h.Home.Dir.Family()}
	named := settings.Forge
	if projects, err := config.Load(family.Config(), nil); err != nil {
		return to, err
	} else if projects.Forge.URL != "" {
		named.Kind, named.URL = cmp.Or(kindIfSet(projects), named.Kind), projects.Forge.URL
	}
	if to.Remotes, err = proposal.FindRemotes(ctx, repo, named, base); err != nil {
		return to, err
	}
	to.API, err = forge.Find(ctx, to.Base.Address, forge.Settings{Kind: forge.Kind(named.Kind), URL: named.URL, Fork: to.Fork(), Cache: family.Path("forge")})
	return to, err
}

func kindIfSet(settings *config.Config) config.ForgeKind {
	if settings.Get("forge.kind").Source == config.FromDefault {
		return ""
	}
	return settings.Forge.Kind
}

// propose pushes by id, then opens the pull request or brings it up to date. It can be repeated.
// Order: record the commit and its verdict, push, open, set the status, record the pull request.
func (h Handler) propose(ctx context.Context, repo *git.Repo, settings *config.Config, pr offer) (opened forge.Opened, err error) {
	to, err := h.Destination(ctx, repo, settings, pr.base)
	if err != nil {
		return opened, err
	}
	lock, err := h.Home.Dir.LockProposals(ctx)
	if err != nil {
		return opened, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if err := h.push(ctx, repo, settings, to, pr); err != nil {
		return opened, err
	}
	crash.At(crash.PullRequestPushed)
	p, err := store.Read(ctx, h.Home.Store, func(tx *store.Tx) (*record.Proposed, error) { return tx.Proposed(pr.branch) })
	if err != nil {
		return opened, err
	}
	mask := settings.Masker().Mask
	request := forge.Request{Head: pr.branch, Base: pr.base, Title: text.Line(mask(pr.title), 200), Body: proposal.Body(p.Issue, pr.tasks, mask)}
	if opened, err = to.Open(ctx, request); err != nil {
		return opened, fmt.Errorf("%s is pushed, and belay could not %w; the command can be repeated", pr.branch, err)
	}
	crash.At(crash.PullRequestOpened)
	message := fmt.Sprintf("proposed %s for %s: %s", pr.branch, pr.base, opened.URL)
	if err := setStatus(ctx, to, p); forge.IsDown(err) {
		return opened, fmt.Errorf("%s is open, and belay could not %w; the command can be repeated", opened.URL, err)
	} else if err != nil {
		// A token may be allowed to open pull requests, and nothing more.
		message += "; it has no status for the review: " + err.Error()
	}
	err = h.Home.Update(ctx, pr.recordOpened(opened), func(tx *store.Tx) error {
		return tx.Record(journal.PullRequest, 0, journal.Detail{Message: message, Head: pr.head, Ref: git.BranchRef(pr.branch)})
	})
	crash.At(crash.PullRequestRecorded)
	return opened, err
}

// recordOpened returns the write that ties the offer's tasks to their pull request.
func (pr offer) recordOpened(opened forge.Opened) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		sent := map[task.ID]int{}
		for _, t := range pr.tasks {
			if !t.Status.Finished() && t.Place.Target != pr.branch && t.ProposedOn != pr.branch {
				continue
			}
			sent[t.ID] = len(t.Results)
			if t.ProposedOn != pr.branch {
				if _, err := tx.ChangeTask(t.ID, func(t *record.Task) { t.ProposedOn = pr.branch }); err != nil {
					return err
				}
			}
		}
		return tx.ChangeProposed(pr.branch, func(p *record.Proposed) {
			if p.PullRequest != nil && p.PullRequest.Number != opened.Number {
				p.Feedback, p.Seen = record.Feedback{}, record.Seen{}
			}
			p.PullRequest = &record.PullRequest{Number: opened.Number, URL: opened.URL, State: record.PullOpen}
			p.Sent = sent
			p.Seen.Version, p.MergeWith = "", record.Side{}
		})
	}
}
