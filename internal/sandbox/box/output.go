package box

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/vault"
)

// receive imports one part of an output. A rejected checkpoint does not end the sandbox.
func (x *exchange) receive(ctx context.Context, m wire.Message) {
	switch {
	case x.Into == nil:
	case m.Output != nil:
		var checked CheckedOutput
		x.OutputErr = x.partErr
		if x.OutputErr == nil {
			checked, x.OutputErr = x.vet(ctx, *m.Output)
		}
		if x.OutputErr == nil {
			x.OutputErr = x.apply(checked)
		}
		x.applied = x.OutputErr == nil
		x.partErr, x.remaining = nil, x.MaxWriteBack
	case x.partErr == nil:
		x.partErr = x.conn.Data(func(data io.Reader) error { return x.admit(ctx, m.LFS, data) })
	}
}

// admit stores an LFS object or, if file is nil, a pack. A pack goes into the vault.
func (x *exchange) admit(ctx context.Context, file *wire.LFSFile, data io.Reader) (err error) {
	bounded := &io.LimitedReader{R: data, N: x.remaining + 1}
	var inflated int64
	into, err := vault.Of(ctx, x.Into)
	if err != nil {
		return err
	}
	if file == nil {
		inflated, err = into.Admit(ctx, bounded, x.remaining)
	} else {
		err = x.admitLFS(*file, bounded)
	}
	x.remaining = min(bounded.N-1, x.remaining-inflated)
	if x.remaining < 0 {
		err = git.ErrTooLarge
	}
	return x.explain(err)
}

type tooLarge policy.Size

func (t tooLarge) Error() string {
	return fmt.Sprintf("it is over %s (limits.write_back in %s)", policy.Size(t), policy.File)
}

func (tooLarge) Unwrap() error { return git.ErrTooLarge }

// explain replaces git.ErrTooLarge with an error that names the limit.
func (x *exchange) explain(err error) error {
	if errors.Is(err, git.ErrTooLarge) {
		return tooLarge(x.MaxWriteBack)
	}
	return err
}

func (x *exchange) vet(ctx context.Context, s wire.Output) (CheckedOutput, error) {
	if s.Snapshot == "" || !s.Snapshot.Sound() {
		return CheckedOutput{}, errors.New("HEAD names no commit")
	}
	into, err := vault.Of(ctx, x.Into)
	if err != nil {
		return CheckedOutput{}, err
	}
	manifest, err := salvage.Read(ctx, x.Into, s.Snapshot)
	if err == nil {
		err = manifest.Vet()
	}
	if err == nil {
		_, err = manifest.VetPacks(ctx, into.Repo, x.remaining)
	}
	if err != nil {
		return CheckedOutput{}, x.explain(err)
	}
	if head, err := into.Resolve(ctx, string(manifest.Head)); err != nil || head == "" || head != manifest.Head {
		return CheckedOutput{}, cmp.Or(err, errors.New("HEAD names no commit"))
	}
	return CheckedOutput{s, manifest}, nil
}

func (x *exchange) apply(a CheckedOutput) error {
	crash.At(crash.BundleAdmitted)
	if err := x.OnOutput(a); err != nil {
		return x.explain(err)
	}
	x.Pushes, x.Loose, x.Missing = a.Pushes, a.Manifest.Loose, a.Manifest.Missing
	return x.Save()
}

// Source is what a clone on another machine needs of one repository.
type Source struct {
	Store wire.Store
	From  *git.Repo
	Tips  []git.OID
	LFS   []git.LFSID
	lfs   map[git.LFSID]string
}

func (s *Source) add(id git.LFSID, from git.LFSStore) {
	if s.lfs[id] == "" {
		s.LFS = append(s.LFS, id)
		s.lfs[id] = from.Path(id)
	}
}

// LFSPath returns the path of one of the source's LFS objects.
func (s Source) LFSPath(id git.LFSID) string { return s.lfs[id] }

// relay passes one part of an output on to the coordinator's machine.
func (x *exchange) relay(m wire.Message) error {
	x.applied = m.Output != nil
	if x.applied {
		return x.Relay(m, nil)
	}
	if err := x.conn.Data(func(data io.Reader) error { return x.Relay(m, data) }); !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return nil // The sandbox has died, which the next message shows.
}

// ForImport returns a stand-in for a deleted box, to import what its clone has sent.
func ForImport(ctx context.Context, repo *git.Repo) (*Box, error) {
	config, err := repo.Config(ctx)
	return &Box{Remote: true, sinks: map[wire.Store]git.LFSStore{0: repo.LFS(config)}}, err
}

// Importer imports one output from another machine, with the same checks as a local one.
type Importer struct{ x *exchange }

// Importer returns an importer for one output into op.Into.
func (b *Box) Importer(op Op) Importer {
	return Importer{&exchange{Box: b, Op: op, remaining: op.MaxWriteBack}}
}

// Fits rejects a part that is too large, before it is downloaded.
func (i Importer) Fits(size int64) error {
	if size > i.x.remaining {
		return tooLarge(i.x.MaxWriteBack)
	}
	return nil
}

// Admit stores an LFS object or, without an id, a pack. A rejected part does not count towards the limit.
func (i Importer) Admit(ctx context.Context, store wire.Store, id git.LFSID, data io.Reader) error {
	var file *wire.LFSFile
	if id != "" {
		file = &wire.LFSFile{Store: store, ID: id}
	}
	remaining := i.x.remaining
	err := i.x.admit(ctx, file, data)
	if err != nil {
		i.x.remaining = remaining
	}
	return err
}

// Vet checks an output whose parts have been admitted.
func (i Importer) Vet(ctx context.Context, s wire.Output) (CheckedOutput, error) {
	return i.x.vet(ctx, s)
}

// Apply calls op.OnOutput, and records the output as the box's last.
func (i Importer) Apply(a CheckedOutput) error { return i.x.apply(a) }
