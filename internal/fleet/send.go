package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/archive"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/version"
)

// Send prepares a job for Follow to start. Order: record its id, upload its spec, mark the box,
// record the order. So every blob and every workflow belongs to a recorded job.
func (d *Dispatcher) Send(ctx context.Context, terms sandbox.Recipe, op box.Op) error {
	project, err := d.client.project()
	if err != nil {
		return err
	}
	d.Count++
	id := JobID(fmt.Sprintf("%s/%s.%d", project, cmp.Or(d.Name, "once-"+strings.ToLower(rand.Text())), d.Count))
	order := Order{Format: Format, ID: id, Version: version.Current().Version, Heartbeat: d.client.Heartbeat}
	d.Current = &jobRecord{Queue: d.client.Queue, Logged: map[string]Ref{}, Order: order}
	if d.Reproduces {
		d.Current.Queue = ReproductionQueue(d.Current.Queue)
	}
	job, err := d.describe(ctx, terms, op)
	d.box.Loaded = true
	var ref Ref
	if err == nil {
		ref, err = d.upload(ctx, job)
	}
	if err != nil {
		return sandbox.Unavailable{Cause: fmt.Errorf("send the work to the fleet: %w", err)}
	}
	if op.Digest != "" {
		d.box.SyncedDigest = op.Digest
	}
	d.box.Dirty, d.box.OnFleet = d.box.Dirty || op.MustKeep, !d.box.Dirty
	if err := d.box.Save(); err != nil {
		return err
	}
	d.Current.Order.Spec = ref
	d.Last = wire.Output{Snapshot: job.Input.Snapshot, Detached: job.Input.Branch == ""}
	defer crash.At(crash.PieceRecorded)
	return d.save()
}

func (d *Dispatcher) describe(ctx context.Context, terms sandbox.Recipe, op box.Op) (JobSpec, error) {
	request := op.Request
	request.Terms.Portable = true
	job := JobSpec{
		Terms: terms, Reproduces: d.Reproduces, Clone: request.Terms, Input: *request.Input, Archives: d.Archives,
		Setup: d.Setup, Work: request.Work, Exec: request.Exec, WantOutput: request.WantOutput,
	}
	more := append(wire.Output{Pushes: d.box.Pushes, GitState: d.GitState}.Commits(), d.box.Loose...)
	if job.Work != nil {
		d.Current.Role = job.Work.Role
		more = append(more, d.RejectedBase...)
		if d.GitState != nil {
			job.Input.Resume = &wire.Resume{Loose: d.box.Loose, GitState: d.GitState, Changed: op.Digest != "" && op.Digest != d.box.SyncedDigest}
		}
		if d.Rejected != nil {
			job.Rejected = new(*d.Rejected)
		}
	} else if job.Exec.Setup {
		job.Setup = nil
	}
	for _, source := range d.box.Sources {
		job.Objects = append(job.Objects, RepoObjects{Store: source.Store, Tips: source.Tips, LFS: source.LFS})
	}
	more, err := d.box.Sources[0].From.Existing(ctx, more)
	job.Objects[0].Tips = slices.Compact(slices.Sorted(slices.Values(slices.Concat(job.Objects[0].Tips, more))))
	return job, err
}

// upload records the job's id, and then stores the files that its spec names and the spec itself.
func (d *Dispatcher) upload(ctx context.Context, job JobSpec) (Ref, error) {
	if err := d.box.Save(); err != nil {
		return Ref{}, err
	}
	if err := d.save(); err != nil {
		return Ref{}, err
	}
	var uploads errgroup.Group
	uploads.SetLimit(parallel)
	for dir, ref := range map[string]*Ref{d.box.Inbound(): &job.Inbound, d.path(includedDir): &job.Included} {
		uploads.Go(func() (err error) {
			*ref, err = d.store().Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error { return archive.Pack(w, dir, math.MaxInt64, ".") })
			return err
		})
	}
	files := job.Archives.byFile()
	if job.Rejected != nil {
		job.Rejected.Parts = slices.Clone(job.Rejected.Parts)
		for i, part := range job.Rejected.Parts {
			files[rejectedFile(part)] = &job.Rejected.Parts[i].Data
		}
	}
	for name, ref := range files {
		if *ref != (Ref{}) {
			uploads.Go(func() (err error) {
				*ref, err = d.store().PutFile(ctx, d.path(name))
				return err
			})
		}
	}
	if err := uploads.Wait(); err != nil {
		return Ref{}, err
	}
	return PutJSON(ctx, d.store(), Label{Kind: JobBlob}, job)
}

func rejectedFile(part Part) string {
	if part.LFS != "" {
		return filepath.Join(rejectedDir, part.Data.Sum()+".lfs")
	}
	return filepath.Join(rejectedDir, part.Data.Sum()+".pack")
}

// supply uploads the objects that a worker asks for, but none beyond the job's spec. A promise goes first, since packing may take long.
func (d *Dispatcher) supply(ctx context.Context, job JobSpec, want Ref) error {
	store, parts := d.store(), []Part{}
	wanted, err := GetJSON[[]RepoObjects](ctx, store, want)
	if err == nil {
		_, err = PutJSON(ctx, store, Label{Kind: PromiseBlob, Run: want.Sum()}, parts)
	}
	if err != nil {
		return err
	}
	for _, asked := range wanted {
		objects := slices.IndexFunc(job.Objects, func(s RepoObjects) bool { return s.Store == asked.Store })
		source := slices.IndexFunc(d.box.Sources, func(s box.Source) bool { return s.Store == asked.Store })
		if objects < 0 || source < 0 {
			return fmt.Errorf("a worker asks for a repository that the project does not have: %w", ErrDamaged)
		}
		more, err := supplyOne(ctx, store, d.box.Sources[source], job.Objects[objects], asked)
		if err != nil {
			return err
		}
		parts = append(parts, more...)
	}
	_, err = PutJSON(ctx, store, Label{Kind: SupplyBlob, Run: want.Sum()}, parts)
	return err
}

func supplyOne(ctx context.Context, store JobStore, source box.Source, objects, wanted RepoObjects) (parts []Part, err error) {
	if len(wanted.Tips) > 0 {
		have, err := source.From.Existing(ctx, slices.DeleteFunc(wanted.Have, func(oid git.OID) bool { return !oid.Sound() }))
		if err != nil {
			return nil, err
		}
		ref, err := store.Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error { return source.From.Bundle(ctx, w, objects.Tips, have) })
		if err != nil {
			return nil, err
		}
		parts = append(parts, Part{Store: objects.Store, Data: ref})
	}
	for _, id := range objects.LFS {
		if slices.Contains(wanted.LFS, id) {
			ref, err := store.PutFile(ctx, source.LFSPath(id))
			if err != nil {
				return nil, err
			}
			parts = append(parts, Part{objects.Store, id, ref})
		}
	}
	return parts, nil
}
