package publish

import (
	"context"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/git"
)

// Tip fetches what a push's ref names on its remote now. It is "" if there is no such ref.
func Tip(ctx context.Context, d *gate.Delivery) (git.OID, error) {
	r, err := connect(ctx, []*gate.Delivery{d})
	if err != nil {
		return "", err
	}
	return r.At(d.To), nil
}

// Redirect makes d a push of commit from repo, and works out what that adds.
// The error is ctx's cause.
func Redirect(ctx context.Context, d *gate.Delivery, repo *git.Repo, commit git.OID) error {
	d.Repo, d.OID, d.Commit, d.Follows, d.Adds = repo, commit, commit, "", nil
	d.Status, d.Why = gate.Held, ""
	r, err := connect(ctx, []*gate.Delivery{d})
	if err == nil {
		d.Was = r.At(d.To)
		err = r.measure(ctx, d)
	}
	if err != nil {
		bar(d, "the remote did not say what it has: "+err.Error())
	}
	return context.Cause(ctx)
}
