package hold

import (
	"context"
	"maps"
	"slices"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
)

const (
	evidenceMessage = "held by belay's tests guard: belay sends it at the end of the task, if the check passes with the tests as they were; do not retry"
	guardAdvice     = `Nothing was pushed. Mend that and push again, or give the push up with "git remote-belay withdraw".`
	historyAdvice   = "It must leave every commit, so amend or rebase: a later commit does not mend it.\n"
)

// pass makes a push at once. If the guards find something in one of its refs, none goes out.
func (h *helper) pass(ctx context.Context, requests []request, opts options) (map[git.Ref]string, error) {
	pushes, answers, err := h.describe(ctx, requests, opts)
	if err != nil || len(pushes) == 0 {
		return answers, err
	}
	if h.route == guarded {
		why, err := h.guard(ctx, pushes)
		if err != nil {
			return nil, err
		} else if why != "" {
			return answers, h.refuse(ctx, pushes, opts, why, answers)
		}
	}
	refused, err := h.relay(ctx, pushes, opts)
	maps.Copy(answers, refused)
	if err != nil || opts.dryRun || h.route != guarded {
		return answers, err
	}
	return answers, h.RecordSent(slices.DeleteFunc(pushes, func(push gate.HeldPush) bool { return refused[push.To] != "" }))
}

// refuse keeps a push that the guards stop, so that it goes out if a person overrules them, or once the old tests have passed.
func (h *helper) refuse(ctx context.Context, pushes []gate.HeldPush, opts options, why string, answers map[git.Ref]string) error {
	for i, push := range pushes {
		answers[push.To], pushes[i].Stopped = why, why != evidenceMessage
	}
	if opts.dryRun || !h.supervised {
		return nil
	}
	return h.keep(ctx, pushes)
}

// guard returns why the pushes may not go out now, or "". It prints the findings.
func (h *helper) guard(ctx context.Context, pushes []gate.HeldPush) (why string, err error) {
	found, unproved := h.Guards.NewFindings(), false
	for _, push := range pushes {
		d, err := h.measure(ctx, push)
		if err == nil {
			err = found.ReadPush(ctx, d)
		}
		if err != nil {
			return "", err
		}
		unproved = unproved || found.NeedsEvidence()
	}
	why, details := Objection(found.Flags(), unproved)
	return why, h.tell(details)
}

// Objection words what the guards have against a push: the reason that git shows, and more lines. Both are "" for a clean push.
func Objection(flags []task.Flag, needsEvidence bool) (why, details string) {
	stopping := task.Stopping(flags)
	if len(stopping) == 0 && needsEvidence {
		return evidenceMessage, "This push removes, skips or disarms a test."
	} else if len(stopping) == 0 {
		return "", ""
	}
	for _, flag := range stopping {
		details += flag.String() + "\n"
	}
	if slices.ContainsFunc(stopping, func(f task.Flag) bool {
		return f.Guard == task.Secret || f.Guard == task.PrivateFile || f.Guard == task.LargeFile
	}) {
		details += historyAdvice
	}
	return "refused by belay's " + string(stopping[0].Guard) + " guard", details + guardAdvice
}

// measure finds the commits that a push would publish, and those that it would take away.
func (h *helper) measure(ctx context.Context, push gate.HeldPush) (d *gate.Delivery, err error) {
	d = &gate.Delivery{HeldPush: push, Was: h.listing.At(push.To), ToDefault: push.To == h.listing.Head}
	if d.OID != "" {
		if d.Commit, err = h.repo.Resolve(ctx, string(d.OID)); err != nil {
			return nil, err
		}
	}
	published := h.listing.Under(git.Branches, git.Tags)
	if d.Adds, err = h.repo.Graph(ctx, git.Range{Tips: []git.OID{d.Commit}, Not: published, NotRemotes: true}); err != nil || !d.Forced || d.Was == "" {
		return d, err
	}
	kept := []git.OID{d.Commit}
	if d.Commit == "" || !d.To.Under(git.Branches) {
		for _, tip := range h.listing.Refs {
			if tip.Ref != d.To && (tip.Ref.Under(git.Branches) || tip.Ref.Under(git.Tags)) {
				kept = append(kept, tip.OID)
			}
		}
	}
	// The commits that a forced push drops may be ones that this repository has never seen.
	if present, err := h.repo.Existing(ctx, []git.OID{d.Was}); err != nil {
		return nil, err
	} else if len(present) == 0 {
		if err := h.repo.FetchObjects(ctx, h.url, []git.OID{d.Was}); err != nil {
			return nil, err
		}
	}
	d.Drops, err = h.repo.Commits(ctx, git.Range{Tips: []git.OID{d.Was}, Not: kept})
	return d, err
}

// relay sends the very objects that were resolved, and forces only over what the remote has listed.
func (h *helper) relay(ctx context.Context, pushes []gate.HeldPush, opts options) (map[git.Ref]string, error) {
	p := git.Push{URL: h.url, Atomic: opts.atomic, Options: opts.forServer}
	if h.remote != "" && slices.Equal(h.config.PushURLs(h.remote), []git.URL{h.url}) {
		p.Remote = h.remote
	}
	for _, push := range pushes {
		p.Updates = append(p.Updates, push.Update)
	}
	var flags []string
	if opts.dryRun {
		flags = append(flags, "--dry-run")
	}
	if opts.signed {
		flags = append(flags, "--signed")
	}
	return h.repo.Relay(ctx, p, h.messages, flags...)
}
