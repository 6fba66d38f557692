package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

// finish plays the rest of the log, and saves all that the blob store has for the box. Order: import
// the work or keep its parts, download the archives, save the stray checkpoints, record the end.
func (p *player) finish(ctx context.Context, result Result) (outcome Outcome, err error) {
	last, segment, err := p.store().LogEnd(ctx, cmp.Or(result.Position.Log, p.Current.Played))
	if err == nil {
		err = p.playTo(ctx, last)
	}
	if err != nil {
		return outcome, err
	}
	end := End{Cancelled: result.Cancelled, Refusal: cmp.Or(result.Failure, "the workflow ended without a result")}
	if segment.Ended() {
		end = *segment.Entries[len(segment.Entries)-1].End
	} else if end.Cancelled {
		end.Refusal = ""
	}
	outcome = end.vetted()
	archives := p.job.Archives
	if ref := segment.Progress.Checkpoint; ref != (Ref{}) && p.op.Into != nil {
		checkpoint, err := p.importLast(ctx, ref)
		if err != nil {
			return outcome, err
		}
		archives = checkpoint.Archives
	}
	if end.Began {
		archives = end.Archives
	}
	if p.Rejected != nil {
		outcome.OutputErr = cmp.Or(p.refusal, errors.New("it has not been mended"))
	} else if end.OutputError != "" || p.refusal != nil {
		outcome.OutputErr = cmp.Or(p.refusal, errors.New(end.OutputError))
	}
	if err := p.downloadArchives(ctx, archives); err != nil {
		return outcome, err
	}
	if err := p.saveStrays(ctx, &outcome); err != nil {
		return outcome, err
	}
	if command := p.job.Exec; command != nil && command.Setup && end.Began && end.Done.Exit.Passed() {
		p.Setup = command
	}
	p.Current.Over = true
	if err := p.box.Save(); err != nil {
		return outcome, err
	}
	if err := p.save(); err != nil || end.Refusal == "" {
		return outcome, err
	}
	return outcome, sandbox.Unavailable{Cause: errors.New(text.Line(end.Refusal, 2000))}
}

// maxListed bounds the length of each list that a worker sends.
const maxListed = 20

// vetted turns a worker's untrusted report into an Outcome of bounded size.
func (e *End) vetted() Outcome {
	outcome := Outcome{Cancelled: e.Cancelled, Notes: e.Notes[:min(len(e.Notes), maxListed)]}
	outcome.Outcome = box.Outcome{Done: e.Done, Began: e.Began, Overtime: e.Overtime}
	if e.EarlyExit != nil {
		outcome.EarlyExit = &box.EarlyExit{Code: e.EarlyExit.Code, Stderr: text.Line(e.EarlyExit.Stderr, 600)}
	}
	for _, refused := range e.Refused[:min(len(e.Refused), maxListed)] {
		if host, err := policy.ParseHost(text.Head(refused.String(), 300)); err == nil {
			outcome.Refused = append(outcome.Refused, host)
		}
	}
	return outcome
}

// importLast imports the last checkpoint, unless that is done already. If it is rejected, its parts are kept in the box.
func (p *player) importLast(ctx context.Context, ref Ref) (Checkpoint, error) {
	checkpoint, err := GetJSON[Checkpoint](ctx, p.store(), ref)
	if err == nil && p.Current.Imported != ref && p.refusal == nil {
		err = p.importCheckpoint(ctx, ref)
	}
	if err != nil || p.refusal != nil && !p.op.MustKeep && p.job.Work == nil {
		return checkpoint, err
	} else if p.refusal == nil {
		return checkpoint, p.dropRejected()
	}
	for _, part := range checkpoint.Parts {
		if err := p.store().Download(ctx, part.Data, p.path(rejectedFile(part))); err != nil {
			return checkpoint, err
		}
	}
	p.Rejected = &Checkpoint{Output: checkpoint.Output, Parts: checkpoint.Parts, Work: checkpoint.Work}
	p.RejectedBase = p.job.Objects[0].Tips
	return checkpoint, nil
}

func (d *Dispatcher) dropRejected() error {
	if d.Rejected == nil {
		return nil
	}
	d.Rejected, d.RejectedBase = nil, nil
	if err := d.save(); err != nil {
		return err
	}
	return os.RemoveAll(d.path(rejectedDir))
}

// RetryImport tries the rejected work again, since a limit may have been raised. It returns the reason if that fails too.
func (d *Dispatcher) RetryImport(ctx context.Context, op box.Op) error {
	if d.Rejected != nil {
		importer := d.box.Importer(op)
		open := func(part Part, read func(io.Reader) error) error { return withFile(d.path(rejectedFile(part)), read) }
		checked, err := admit(ctx, importer, *d.Rejected, map[Ref]error{}, open)
		if err == nil {
			err = importer.Apply(checked)
		}
		if err != nil {
			return err
		}
		d.recordImport(*d.Rejected)
	}
	if err := d.dropRejected(); err != nil {
		return err
	}
	return d.close(ctx)
}

func (p *player) downloadArchives(ctx context.Context, archives Archives) error {
	had := p.Archives.byFile()
	for name, ref := range archives.byFile() {
		var err error
		if *ref == (Ref{}) {
			err = os.Remove(p.path(name))
		} else if ref.Size > 2*(MaxHome+p.op.MaxWriteBack) {
			err = fmt.Errorf("the blob %q is too large: %w", ref.Name, ErrDamaged)
		} else if *ref != *had[name] {
			err = p.store().Download(ctx, *ref, p.path(name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	p.Archives = archives
	p.box.IgnoredPaths = nil
	if archives.Ignored != (Ref{}) {
		p.box.IgnoredPaths = []text.Raw{text.Raw(path.Base(ignoredFile))}
	}
	return nil
}
