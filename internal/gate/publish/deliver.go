package publish

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/approval"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// Authorize asks the ledger for the grant that a push needs.
func Authorize(ctx context.Context, ledger *approval.Ledger, d *gate.Delivery, policy approval.Policy) (approval.Grant, error) {
	adds, err := Adds(ctx, d)
	if err != nil {
		return approval.Grant{}, err
	}
	return ledger.Authorize(d.OID, adds, policy)
}

// Adds lists the commits that a push adds to its ref. A stored plan lacks that list, so it is rebuilt from StandsOn.
func Adds(ctx context.Context, d *gate.Delivery) ([]git.OID, error) {
	if d.Adds != nil || d.Commit == "" || slices.Contains(d.StandsOn, d.Commit) {
		return d.Adds.Names(), nil
	}
	commits, err := d.Repo.Commits(ctx, git.Range{Tips: []git.OID{d.Commit}, Not: d.StandsOn})
	return git.Names(commits), err
}

// Grants has the grant for each push that may go out.
type Grants map[*gate.Delivery]approval.Grant

// Deliver sends the pushes of a plan that authorize gives a grant, and sets each push's status. It calls authorize again after
// each wait for a remote. It can be repeated: what the remote has already is not sent again. The error is that of authorize, or ctx's cause.
func Deliver(ctx context.Context, plan []*gate.Delivery, authorize func() (Grants, error)) error {
	for _, d := range plan {
		if d.Status == gate.Refused && !d.Blocked {
			d.Status, d.Why = gate.Held, ""
		}
	}
	if err := blockUngranted(plan, authorize); err != nil {
		return err
	}
	// A submodule's commits go out before the commit that names them.
	remotes := byRemote(plan)
	slices.SortStableFunc(remotes, func(a, b []*gate.Delivery) int { return cmp.Compare(len(b[0].Repo.Top), len(a[0].Repo.Top)) })
	for _, pushes := range remotes {
		inside := string(pushes[0].Repo.Top) + "/"
		if slices.ContainsFunc(plan, func(d *gate.Delivery) bool { return refused(d) && strings.HasPrefix(string(d.Repo.Top), inside) }) {
			refuse(pushes, "a push from a repository inside this one was refused")
		}
		for _, batch := range groups(pushes, func(d *gate.Delivery) string { return d.Batch }) {
			if err := sendPatiently(ctx, batch, func() error { return blockUngranted(plan, authorize) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func blockUngranted(plan []*gate.Delivery, authorize func() (Grants, error)) error {
	grants, err := authorize()
	if err != nil {
		return err
	}
	for _, d := range plan {
		if !grants[d].Covers(d.OID) {
			block(d, "nothing on record allows it")
		}
	}
	return nil
}

// sendPatiently sends a batch, or refuses it. It calls recheck before each try that comes late.
func sendPatiently(ctx context.Context, batch []*gate.Delivery, recheck func() error) (recheckErr error) {
	if len(waiting(batch)) == 0 {
		return nil
	}
	err := git.Retry(ctx, batch[0].URL, "push", func(late bool) error {
		if late {
			recheckErr = recheck()
		}
		if recheckErr != nil {
			return recheckErr
		}
		return send(ctx, batch)
	})
	if stopped := cmp.Or(context.Cause(ctx), recheckErr); stopped != nil || err == nil {
		return stopped
	}
	refuse(batch, err.Error())
	return nil
}

func refused(d *gate.Delivery) bool { return d.Status == gate.Refused }

func waiting(batch []*gate.Delivery) []*gate.Delivery {
	return slices.DeleteFunc(slices.Clone(batch), func(d *gate.Delivery) bool { return d.Status != gate.Held })
}

// send makes one git push for a batch: the refs that the agent pushed in one command.
func send(ctx context.Context, batch []*gate.Delivery) error {
	if d := batch[0]; len(batch) == 1 && d.Status == gate.Held && extendsOnly(d) {
		// The lease makes the push itself check that the remote is as the review assumed, which saves listing it first.
		config, err := d.Repo.Config(ctx)
		if err != nil {
			return err
		}
		if err := push(ctx, config, batch, git.Update{To: d.To, OID: d.OID, Forced: true, Lease: d.Was}); !errors.Is(err, git.ErrStale) {
			return err
		}
	}
	return sendAfterAsking(ctx, batch)
}

// extendsOnly reports whether d is a fast-forward of a branch, and its review left out nothing but that branch's history.
func extendsOnly(d *gate.Delivery) bool {
	return !d.Forced && d.To.Under(git.Branches) && !d.To.Under(recoveryBranches) &&
		len(d.Adds) > 0 && d.Adds[0].OID == d.OID && slices.Equal(d.StandsOn, []git.OID{d.Was})
}

// sendAfterAsking lists the remote first. It skips what the remote has already, and blocks what would publish more than was reviewed.
func sendAfterAsking(ctx context.Context, batch []*gate.Delivery) error {
	if len(waiting(batch)) == 0 {
		return nil
	}
	r, err := reconcile(ctx, waiting(batch))
	if err != nil {
		return err
	}
	var updates []git.Update
	for _, d := range waiting(batch) {
		if stands, err := r.has(ctx, d.StandsOn...); err != nil {
			return err
		} else if !stands {
			block(d, "the remote has lost commits since the review, so the push would publish more than was read")
			continue
		}
		updates = append(updates, d.Update)
	}
	if batch[0].Atomic && slices.ContainsFunc(batch, refused) {
		refuse(batch, "another ref of the same atomic push was refused")
	}
	if len(waiting(batch)) == 0 {
		return nil
	}
	return push(ctx, r.config, batch, updates...)
}

// push sends updates, and marks the waiting pushes of batch as delivered.
func push(ctx context.Context, config git.Config, batch []*gate.Delivery, updates ...git.Update) error {
	first := batch[0]
	p := git.Push{URL: first.URL, Updates: updates, Atomic: first.Atomic, Options: first.Options}
	// Given the remote's name instead of its URL, git moves the tracking refs and tells hooks the name.
	if slices.Equal(config.PushURLs(first.Remote), []git.URL{first.URL}) {
		p.Remote = first.Remote
	}
	crash.At(crash.PushRecorded)
	pushErr := first.Repo.Push(ctx, p)
	crash.At(crash.Pushed)
	if pushErr != nil {
		// Some of the refs may have gone through. If the remote cannot say so now, a retry finds out.
		if _, err := reconcile(ctx, waiting(batch)); err != nil || len(waiting(batch)) > 0 {
			return pushErr
		}
		return nil
	}
	for _, d := range waiting(batch) {
		d.Status = gate.Delivered
		if p.Remote == "" {
			track(ctx, d, d.OID)
		}
	}
	return nil
}

// reconcile marks the pushes that the remote has already.
func reconcile(ctx context.Context, pushes []*gate.Delivery) (remote, error) {
	r, err := connectOnce(ctx, pushes)
	if err != nil {
		return r, err
	}
	for _, d := range pushes {
		if landed, err := r.landed(ctx, d); err != nil {
			return r, err
		} else if landed {
			d.Status = gate.Delivered
			track(ctx, d, r.At(d.To))
		}
	}
	return r, nil
}

// landed reports whether the remote's ref contains the push's id.
func (r remote) landed(ctx context.Context, d *gate.Delivery) (bool, error) {
	at := r.At(d.To)
	if at == d.OID || at == "" || d.OID == "" || !d.To.Under(git.Branches) || d.Forced && at == d.Lease || buildsOn(d, at) {
		return at == d.OID, nil
	}
	contains, err := r.repo.Contains(ctx, at, d.OID)
	if err != nil || !contains || !d.Forced || d.Lease == "" {
		return contains, err
	}
	// If the push rewinds the branch, the ref contained its id all along. It has landed only if the old tip is gone.
	if forward, err := r.repo.Contains(ctx, d.OID, d.Lease); forward || err != nil {
		return forward, err
	}
	remains, err := r.repo.Contains(ctx, at, d.Lease)
	return err == nil && !remains, err
}

// track moves the tracking ref. A failure is noted in d.Why, and the push stays delivered.
func track(ctx context.Context, d *gate.Delivery, to git.OID) {
	if d.Tracking == "" {
		return
	}
	from, err := d.Repo.ResolveObject(ctx, string(d.Tracking))
	if err == nil && from != to {
		err = d.Repo.MoveRef(ctx, d.Tracking, from, to, "update by push")
	}
	if err != nil {
		d.Why = d.Tracking.Short() + " is out of date: " + err.Error()
	}
}
