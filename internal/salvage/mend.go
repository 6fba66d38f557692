package salvage

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
)

// MendCheckout makes the files that a checkout has left half written as HEAD has them, whether or not HEAD had moved.
// It takes only those that hold nothing: each is missing, empty, or as one of the two commits has it.
func (d Door) MendCheckout(ctx context.Context, cut git.Checkout) (err error) {
	repo := cut.Repo
	if !repo.Connected() {
		return cut.Forget()
	}
	if d.State, err = scan.Read(ctx, repo, nil); err != nil {
		return err
	}
	to, err := repo.Resolve(ctx, cut.To)
	if err != nil {
		return err
	}
	if to == "" || d.State.Head != cut.From && d.State.Head != to {
		return cut.Forget()
	}
	deltas, err := repo.Deltas(ctx, cut.From, to)
	if err != nil {
		return err
	}
	plan, err := NewPlan(ctx, repo, d.State.Head)
	if err != nil {
		return err
	}
	for _, delta := range deltas {
		if entry, dirty := d.State.Find(delta.Path); dirty && halfWritten(repo, entry, delta) {
			plan.Reset(delta.Path)
		}
	}
	if len(plan.Steps) == 0 {
		return cut.Forget()
	}
	opened, err := d.Open(ctx, plan.Paths())
	if err != nil {
		return err
	}
	if err := opened.Apply(ctx, plan); err != nil {
		return err
	}
	return cut.Forget()
}

func halfWritten(repo *git.Repo, entry scan.Entry, delta git.Delta) bool {
	ofEither := func(name git.OID) bool { return name == delta.Old.OID || name == delta.New.OID }
	if entry.Nested != nil || entry.Conflicted() || !ofEither(entry.Index.OID) {
		return false
	}
	var content []byte
	var err error
	switch path := repo.Path(entry.Path); entry.File.Kind {
	case scan.Absent:
		return true
	case scan.Symlink:
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	default:
		const largest = 256 << 20
		content, err = scan.ReadFile(path, largest)
	}
	return err == nil && (len(content) == 0 || ofEither(repo.BlobOf(content)))
}
