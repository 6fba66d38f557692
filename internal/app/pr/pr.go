// Package pr opens pull requests: for a task, for a run or for a feature.
package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/forge"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/text"
)

// Handler runs this package's commands on one project, for one actor.
type Handler struct{ app.Base }

var errNothingNew = errors.New("there is nothing to propose")

// proposal is a commit to push as a branch, and to open a pull request for.
type proposal struct {
	head         git.OID
	branch, base string
	title        string
	tasks        []*record.Task
	// origin is who chose the commits.
	origin approval.Origin
	// vet, if set, may refuse what the push would add to the remote, for a reason that the ledger does not know.
	vet func(adds []git.OID) error
}

// destination is where a pull request for a base goes.
type destination struct {
	forge forge.API
	push  gate.HeldPush
	git   git.Config
}

func findDestination(ctx context.Context, repo *git.Repo, settings *config.Config, base string) (to destination, err error) {
	if to.git, err = repo.Config(ctx); err != nil {
		return to, err
	}
	remote := to.git.DefaultRemote(base)
	urls := to.git.PushURLs(remote)
	if len(urls) == 0 {
		return to, fault.Usage.Errorf("the repository has no remote for a pull request; add one with: git remote add origin URL")
	}
	to.push = gate.HeldPush{Repo: repo, Remote: remote, URL: urls[0]}
	// If a rewrite rule points at a local mirror, only the configured URL names the forge.
	address := urls[0]
	if host, _ := address.Split(); host == "" {
		address = git.URL(to.git.Get("remote." + remote + ".url"))
	}
	to.forge, err = forge.Find(ctx, address, forge.Settings{Kind: forge.Kind(settings.Forge.Kind), URL: settings.Forge.URL})
	return to, err
}

// propose pushes by id, then opens the pull request or brings it up to date. It can be repeated.
func (h Handler) propose(ctx context.Context, repo *git.Repo, settings *config.Config, pr proposal) (forge.Opened, error) {
	to, err := findDestination(ctx, repo, settings, pr.base)
	if err != nil {
		return forge.Opened{}, err
	}
	d := &gate.Delivery{HeldPush: to.push}
	d.To = git.BranchRef(pr.base)
	base, err := publish.Tip(ctx, d)
	if err != nil || base == "" {
		return forge.Opened{}, cmp.Or(err, fault.Refused.Errorf("%s has no branch %s to propose this for; first run: git push %[1]s %[2]s", d.Remote, pr.base))
	}
	if has, err := repo.Contains(ctx, base, pr.head); err != nil || has {
		return forge.Opened{}, cmp.Or(err, fault.Refused.Errorf("%w: %s/%s has all of it", errNothingNew, d.Remote, pr.base))
	}
	d.To = git.BranchRef(pr.branch)
	d.Tracking = to.git.Tracking(d.Remote, d.To)
	if err := publish.Redirect(ctx, d, repo, pr.head); err != nil {
		return forge.Opened{}, err
	}
	authorize := func() (publish.Grants, error) {
		grant, err := h.authorize(ctx, d, settings, pr)
		return publish.Grants{d: grant}, err
	}
	if _, err := authorize(); err != nil {
		return forge.Opened{}, err
	}
	if ctx, err = h.Home.Pushing(ctx, settings); err != nil {
		return forge.Opened{}, err
	}
	// The journal has the push before the remote does, so that a kill or a failing forge cannot hide it.
	intent := journal.Detail{Message: fmt.Sprintf("pushing %s to %s, to propose it for %s", pr.branch, d.Remote, pr.base), Head: pr.head, Ref: d.To}
	if err := h.Home.Record(ctx, journal.Proposing, 0, intent); err != nil {
		return forge.Opened{}, err
	}
	if err := publish.Deliver(ctx, []*gate.Delivery{d}, authorize); err != nil || d.Status != gate.Delivered {
		return forge.Opened{}, cmp.Or(err, fmt.Errorf("%s was not pushed: %s", pr.branch, d.Why))
	}
	opened, err := to.forge.Open(ctx, forge.Request{Head: pr.branch, Base: pr.base, Title: text.Line(pr.title, 200), Body: describeTasks(pr.tasks)})
	if err != nil {
		return opened, fmt.Errorf("%s is pushed, and belay could not %w; the command can be repeated", pr.branch, err)
	}
	crash.At(crash.PullRequestOpened)
	detail := journal.Detail{Message: fmt.Sprintf("proposed %s for %s: %s", pr.branch, pr.base, opened.URL), Head: pr.head, Ref: d.To}
	err = h.Home.Record(ctx, journal.PullRequest, 0, detail)
	crash.At(crash.PullRequestRecorded)
	return opened, err
}

// authorize asks for the grant to push a proposal.
func (h Handler) authorize(ctx context.Context, d *gate.Delivery, settings *config.Config, pr proposal) (approval.Grant, error) {
	if pr.vet != nil {
		if err := pr.vet(d.Adds.Names()); err != nil {
			return approval.Grant{}, err
		}
	}
	ledger, err := h.Home.Approvals(ctx, d.Repo)
	if err != nil {
		return approval.Grant{}, err
	}
	grant, err := publish.Authorize(ctx, ledger, d, approval.Policy{Gate: settings.Review.Gate(), Origin: pr.origin})
	return grant, notPushed(err)
}

// notPushed adds advice to a refusal of the ledger. Any other error passes through.
func notPushed(err error) error {
	if refusal, ok := errors.AsType[*approval.Refusal](err); ok {
		return fault.Refused.Errorf("nothing was pushed: %w; %s first", refusal, refusal.Advice())
	}
	return err
}

// describeTasks is the body of a pull request, in Markdown.
func describeTasks(tasks []*record.Task) string {
	const room = 60_000
	var body strings.Builder
	body.WriteString("The tasks that belay ran for this change:\n")
	for i, t := range tasks {
		if body.Len() > room {
			fmt.Fprintf(&body, "\nAnd %s more.\n", text.Count(len(tasks)-i, "task"))
			break
		}
		fmt.Fprintf(&body, "\n### Task %d: %s\n\n- Outcome: %s, %s\n", t.ID, text.Code(t.Title, 200), t.Outcome(), text.Count(t.Work.Commits, "commit"))
		body.WriteString(record.FlagsMarkdown("**Flag:** ", t.Flags))
		r := t.Review
		if r == nil {
			body.WriteString("- Review: none\n")
			continue
		}
		verdict, findings, overrule := record.ReviewMarkdown(r)
		body.WriteString(verdict)
		if len(r.Unread) > 0 {
			fmt.Fprintf(&body, "- Not read by the reviewer: %s\n", text.Code(strings.Join(r.Unread, ", "), 500))
		}
		body.WriteString(overrule + findings)
	}
	return body.String()
}
