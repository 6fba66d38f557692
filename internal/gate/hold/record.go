package hold

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	heldMessage = "held by belay's review gate: belay pushes it after the reviewer approves this task; do not retry"
	waitMessage = "held by belay: belay pushes it when this task is done; do not retry"
	ownMessage  = "belay's own refs are never published; do not retry"
	// A push that recurses ends at the first rejection, before the outer repository's is recorded.
	submoduleHint = "hint: belay sends this submodule's push first; push the repository that holds it with --recurse-submodules=no"
)

// git passes neither --set-upstream nor --delete to a helper, so they are read from its command line. The refspec :NAME deletes too.
var (
	upstreamFlag = text.Pattern(`^(--set-u[a-z]*|-[dfnqv46]*u[dfnqv46]*)$`)
	deleteFlag   = text.Pattern(`^(--de[a-z]*|-[fnquv46]*d[fnquv46]*|\+?:.+)$`)
)

func pushedWith(flag *regexp.Regexp) bool {
	// The helper's parent is the git that starts helpers, and the push is above that.
	for _, argv := range proc.Ancestors(3) {
		if i := slices.Index(argv, "push"); i > 0 {
			return slices.ContainsFunc(argv[i:], flag.MatchString)
		}
	}
	return false
}

// lastKnownRefs lists the remote's refs as the tracking refs have them, from which git checks
// leases and fast-forwards by itself. Tags are left out, or --tags would send none.
func (h *helper) lastKnownRefs(ctx context.Context) (listing git.Listing, err error) {
	for _, tip := range h.tips {
		if ref := h.config.Tracked(h.remote, tip.Ref); ref != "" {
			listing.Refs = append(listing.Refs, git.Tip{Ref: ref, OID: tip.OID})
		}
	}
	if h.route != held || !pushedWith(deleteFlag()) {
		return listing, nil
	}
	// A short name can only be deleted if it is listed.
	listing.Refs = append(listing.Refs, h.untracked(ctx).Refs...)
	waiting, err := h.Pushes()
	for _, push := range waiting {
		if push.Repo.CommonDir == h.repo.CommonDir && push.URL == h.url && push.OID != "" && listing.At(push.To) == "" {
			listing.Refs = append(listing.Refs, git.Tip{Ref: push.To, OID: push.OID})
		}
	}
	return listing, err
}

// untracked asks the remote for its refs that have no tracking ref. If the remote cannot be
// reached the list is empty, and the lease of a forced push then demands that its ref does not exist.
func (h *helper) untracked(ctx context.Context) git.Listing {
	listing, err := h.repo.ListRemote(ctx, h.url)
	if err != nil {
		return git.Listing{}
	}
	return git.Listing{Refs: slices.DeleteFunc(listing.Refs, func(tip git.Tip) bool { return h.config.Tracking(h.remote, tip.Ref) != "" })}
}

// hold records a push in the journal, and rejects it.
func (h *helper) hold(ctx context.Context, requests []request, opts options) (map[git.Ref]string, error) {
	if opts.dryRun {
		return nil, nil
	} else if opts.signed {
		return nil, errors.New("a push that belay holds cannot be signed on request; set push.gpgSign to if-asked instead")
	}
	pushes, answers, err := h.describe(ctx, requests, opts)
	if err != nil {
		return nil, err
	}
	if err := h.keep(ctx, pushes); err != nil {
		return nil, err
	}
	for _, push := range pushes {
		answers[push.To] = heldMessage
		if h.Unreviewed {
			answers[push.To] = waitMessage
		}
	}
	if h.Server != 0 && len(pushes) > 0 {
		return answers, h.awaitReview(ctx, pushes, answers)
	}
	if strings.Contains(string(h.repo.CommonDir), "/modules/") {
		_, err = fmt.Fprintln(h.messages, submoduleHint)
	}
	return answers, err
}

// awaitReview has the run review and send the pushes now, and corrects answers by what comes of that.
func (h *helper) awaitReview(ctx context.Context, pushes []gate.HeldPush, answers map[git.Ref]string) error {
	if _, err := fmt.Fprintln(h.messages, "belay: checking and reviewing this push"); err != nil {
		return err
	}
	unsent, err := h.Requests().Ask(ctx, struct{}{}, func() bool {
		_, err := os.Stat(string(h.Dir))
		return err == nil && !errors.Is(syscall.Kill(h.Server, 0), syscall.ESRCH)
	})
	if err != nil {
		return fmt.Errorf("the push was not reviewed, and waits for the end of the session: %w", err)
	}
	var told []string
	for _, push := range pushes {
		why, kept := unsent[push.Target()]
		if !kept {
			delete(answers, push.To)
			continue
		}
		first, rest, _ := strings.Cut(why, "\n")
		answers[push.To] = first
		if rest != "" && !slices.Contains(told, rest) {
			told = append(told, rest)
		}
	}
	return h.tell(strings.Join(told, "\n"))
}

// tell prints lines for whoever pushes.
func (h *helper) tell(lines string) error {
	for line := range strings.Lines(lines) {
		if _, err := fmt.Fprintln(h.messages, "belay:", text.Safe(strings.TrimSuffix(line, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

// describe resolves each ref of a push. refusals has the reason for those that are never sent.
func (h *helper) describe(ctx context.Context, requests []request, opts options) (pushes []gate.HeldPush, refusals map[git.Ref]string, err error) {
	// The agent may remove a worktree of its own before the review.
	home := h.repo
	if i := slices.IndexFunc(h.Repos, func(repo *git.Repo) bool { return repo.CommonDir == home.CommonDir }); i >= 0 {
		home = h.Repos[i]
	}
	batch, refusals := rand.Text(), map[git.Ref]string{}
	for _, r := range requests {
		push := gate.HeldPush{
			Repo: home, Remote: h.remote, URL: h.url, Update: git.Update{To: r.to, Forced: r.forced || r.source == ""},
			Tracking: h.config.Tracking(h.remote, r.to), Batch: batch, Atomic: opts.atomic, Options: opts.forServer,
		}
		if err := h.resolve(ctx, &push, r.source); err != nil {
			return nil, nil, err
		}
		if h.route != passed && (push.Follows.Under(git.Namespace) || r.to.Under(git.Namespace)) {
			refusals[r.to] = ownMessage
			continue
		}
		pushes = append(pushes, push)
	}
	return pushes, refusals, h.lease(ctx, pushes, opts.leases)
}

// keep records pushes, for belay to send later.
func (h *helper) keep(ctx context.Context, pushes []gate.HeldPush) error {
	for _, push := range pushes {
		// The record is JSON, which would turn such a name into another.
		if names := fmt.Sprint(push.Remote, push.URL, push.To, push.Follows, push.Tracking, push.Options); !utf8.ValidString(names) {
			return fmt.Errorf("the push to %q was neither made nor recorded: a ref, remote or option of it is not named in UTF-8; rename that", push.To)
		}
	}
	if err := h.record(pushes); err != nil {
		return fmt.Errorf("the push was neither made nor recorded: %w", err)
	}
	return h.setUpstreams(ctx, pushes)
}

// resolve sets push.OID to what source names now, and push.Follows to the ref whose later commits the push will include.
func (h *helper) resolve(ctx context.Context, push *gate.HeldPush, source string) (err error) {
	if source == "" {
		return nil
	}
	if i := slices.IndexFunc(h.tips, func(tip git.Tip) bool { return string(tip.Ref) == source }); i >= 0 {
		push.OID, push.Follows = h.tips[i].OID, h.tips[i].Ref
	} else if push.OID, err = h.repo.ResolveObject(ctx, source); err != nil || push.OID == "" {
		return cmp.Or(err, fmt.Errorf("%s names no object", source))
	} else if push.Follows, err = h.repo.FullName(ctx, source); err != nil {
		return err
	}
	if push.Follows == "" {
		head, err := h.repo.Resolve(ctx, "HEAD")
		if err == nil && head == push.OID {
			push.Follows, err = h.repo.FullName(ctx, "HEAD")
		}
		if err != nil {
			return err
		}
	}
	// A tracking ref moves with the delivery itself, and another worktree's HEAD may be gone by then.
	if push.Follows.Under(git.Remotes) || push.Follows == "HEAD" && push.Repo.GitDir != h.repo.GitDir {
		push.Follows = ""
	}
	return nil
}

// lease gives each forced push and deletion a lease, as in --force-with-lease, on the value that the agent last saw.
func (h *helper) lease(ctx context.Context, pushes []gate.HeldPush, given map[git.Ref]git.OID) (err error) {
	var untracked *git.Listing
	for i := range pushes {
		push := &pushes[i]
		switch lease, ok := given[push.To]; {
		case ok:
			push.Forced, push.Lease = true, lease
		case !push.Forced:
		case h.route != held:
			push.Lease = h.listing.At(push.To)
		case push.Tracking != "":
			if push.Lease, err = h.repo.ResolveObject(ctx, string(push.Tracking)); err != nil {
				return err
			}
		default:
			if untracked == nil {
				untracked = new(h.untracked(ctx))
			}
			push.Lease = untracked.At(push.To)
		}
	}
	return nil
}

// setUpstreams honours -u at once, so that the agent's next plain git push works.
func (h *helper) setUpstreams(ctx context.Context, pushes []gate.HeldPush) error {
	asked := pushedWith(upstreamFlag())
	automatic := h.config.Bool("push.autosetupremote", false)
	for _, push := range pushes {
		lacksOne := h.config.Get("branch."+push.Follows.Short()+".merge") == "" && push.Follows == push.To
		if push.Follows.Under(git.Branches) && push.To.Under(git.Branches) && (asked || automatic && lacksOne) {
			if err := h.repo.SetUpstream(ctx, push.Follows, cmp.Or(h.remote, h.given), push.To); err != nil {
				return err
			}
		}
	}
	return nil
}
