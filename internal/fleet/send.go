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

// Send readies a piece for Follow to start. Order: record its id, upload its
// job, mark the box, record the order. So no blob and no workflow is ever unclaimed.
func (d *Desk) Send(ctx context.Context, terms sandbox.Recipe, op box.Op) error {
	project, err := d.client.project()
	if err != nil {
		return err
	}
	d.Count++
	id := PieceID(fmt.Sprintf("%s/%s.%d", project, cmp.Or(d.Name, "once-"+strings.ToLower(rand.Text())), d.Count))
	d.Piece = &piece{Queue: d.client.Queue, Heard: map[string]Ref{}, Order: Order{Format: Format, Piece: id, Version: version.Current().Version, Heartbeat: d.client.Heartbeat}}
	if d.Reproduces {
		d.Piece.Queue = ReproductionQueue(d.Piece.Queue)
	}
	job, err := d.describe(ctx, terms, op)
	if d.box.Loaded = true; err == nil {
		err = d.box.Save()
		if err == nil {
			err = d.save()
		}
	}
	if err == nil {
		err = d.upload(ctx, &job)
	}
	var ref Ref
	if err == nil {
		ref, err = PutJSON(ctx, d.shelf(), Label{Kind: JobBlob}, job)
	}
	if err != nil {
		return sandbox.Unavailable{Cause: fmt.Errorf("send the work to the fleet: %w", err)}
	}
	if op.Digest != "" {
		d.box.Seen = op.Digest
	}
	d.box.Dirty, d.box.Away = d.box.Dirty || op.Precious, !d.box.Dirty
	if err := d.box.Save(); err != nil {
		return err
	}
	d.Piece.Order.Job, d.Last = ref, wire.Shipment{Snapshot: job.Cargo.Snapshot, Detached: job.Cargo.Branch == ""}
	defer crash.At(crash.PieceRecorded)
	return d.save()
}

func (d *Desk) describe(ctx context.Context, terms sandbox.Recipe, op box.Op) (Job, error) {
	request := op.Request
	request.Terms.Travels = true
	job := Job{
		Terms: terms, Reproduces: d.Reproduces, Clone: request.Terms, Cargo: *request.Cargo, Luggage: d.Luggage,
		Setup: d.Setup, Work: request.Work, Exec: request.Exec, Ship: request.Ship,
	}
	more := append(wire.Shipment{Pushes: d.box.Pushes, Sides: d.Sides}.Commits(), d.box.Loose...)
	if job.Work != nil {
		d.Piece.Role, more = job.Work.Role, append(more, d.Under...)
		if d.Sides != nil {
			job.Cargo.Resume = &wire.Resume{Loose: d.box.Loose, Sides: d.Sides, Changed: op.Digest != "" && op.Digest != d.box.Seen}
		}
		if d.Unlanded != nil {
			job.Unlanded = new(*d.Unlanded)
		}
	} else if job.Exec.Setup {
		job.Setup = nil
	}
	for _, source := range d.box.Sources {
		job.Stock = append(job.Stock, Stock{Store: source.Store, Tips: source.Tips, LFS: source.LFS})
	}
	more, err := d.box.Sources[0].From.Existing(ctx, more)
	job.Stock[0].Tips = slices.Compact(slices.Sorted(slices.Values(slices.Concat(job.Stock[0].Tips, more))))
	return job, err
}

// upload stores the files that a job names.
func (d *Desk) upload(ctx context.Context, job *Job) error {
	var uploads errgroup.Group
	uploads.SetLimit(parallel)
	for dir, ref := range map[string]*Ref{d.box.Inbound(): &job.Inbound, d.path(includedDir): &job.Included} {
		uploads.Go(func() (err error) {
			*ref, err = d.shelf().Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error { return archive.Pack(w, dir, math.MaxInt64, ".") })
			return err
		})
	}
	files := job.Luggage.archives()
	if job.Unlanded != nil {
		job.Unlanded.Parts = slices.Clone(job.Unlanded.Parts)
		for i, part := range job.Unlanded.Parts {
			files[unlandedFile(part)] = &job.Unlanded.Parts[i].Data
		}
	}
	for name, ref := range files {
		if *ref != (Ref{}) {
			uploads.Go(func() (err error) {
				*ref, err = d.shelf().PutFile(ctx, d.path(name))
				return err
			})
		}
	}
	return uploads.Wait()
}

func unlandedFile(part Part) string {
	if part.LFS != "" {
		return filepath.Join(unlandedDir, part.Data.Sum()+".lfs")
	}
	return filepath.Join(unlandedDir, part.Data.Sum()+".pack")
}

// supply answers a worker's want, with no more than the job's stock. A promise goes first, since packing may take long.
func (d *Desk) supply(ctx context.Context, job Job, want Ref) error {
	shelf, parts := d.shelf(), []Part{}
	wanted, err := GetJSON[[]Stock](ctx, shelf, want)
	if err == nil {
		_, err = PutJSON(ctx, shelf, Label{Kind: PromiseBlob, Run: want.Sum()}, parts)
	}
	for i := 0; i < len(wanted) && err == nil; i++ {
		stock := slices.IndexFunc(job.Stock, func(s Stock) bool { return s.Store == wanted[i].Store })
		source := slices.IndexFunc(d.box.Sources, func(s box.Source) bool { return s.Store == wanted[i].Store })
		if stock < 0 || source < 0 {
			return fmt.Errorf("a worker asks for a repository that the project does not have: %w", ErrDamaged)
		}
		var more []Part
		more, err = supplyOne(ctx, shelf, d.box.Sources[source], job.Stock[stock], wanted[i])
		parts = append(parts, more...)
	}
	if err == nil {
		_, err = PutJSON(ctx, shelf, Label{Kind: SupplyBlob, Run: want.Sum()}, parts)
	}
	return err
}

func supplyOne(ctx context.Context, shelf Shelf, source box.Source, stock, wanted Stock) (parts []Part, err error) {
	if len(wanted.Tips) > 0 {
		have, err := source.From.Existing(ctx, slices.DeleteFunc(wanted.Have, func(oid git.OID) bool { return !oid.Sound() }))
		if err != nil {
			return nil, err
		}
		ref, err := shelf.Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error { return source.From.Bundle(ctx, w, stock.Tips, have) })
		if err != nil {
			return nil, err
		}
		parts = append(parts, Part{Store: stock.Store, Data: ref})
	}
	for _, id := range stock.LFS {
		if slices.Contains(wanted.LFS, id) {
			ref, err := shelf.PutFile(ctx, source.LFSPath(id))
			if err != nil {
				return nil, err
			}
			parts = append(parts, Part{stock.Store, id, ref})
		}
	}
	return parts, nil
}
