package fleet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Janitor ends and deletes the jobs that no box claims.
type Janitor struct {
	// Boxes are the sandbox directories of unfinished tasks.
	Boxes []string
	// Into receives the jobs' work, of MaxWriteBack bytes at most, and Keep puts each snapshot on a ref.
	Into         *git.Repo
	MaxWriteBack int64
	Keep         func(id task.ID, snapshot git.OID) error
}

var taskInJobID = text.Pattern(`/task-(\d+)\.`)

// Jobs lists the project's jobs that have blobs, except those of running commands and of the given boxes.
func (c *Client) Jobs(ctx context.Context, boxes []string) ([]JobID, error) {
	project, err := c.project()
	if err != nil {
		return nil, err
	}
	ctx, cancel := transferTimeout(ctx, 0)
	defer cancel()
	blobs, err := c.bucket.List(ctx, project+"/")
	if err != nil {
		return nil, storeError(err)
	}
	jobs := map[JobID]bool{}
	for _, blob := range blobs {
		id, _, _ := strings.Cut(blob.Name, separator)
		jobs[JobID(id)] = true
	}
	// A job is recorded before its blobs exist, so the records are read after the blobs.
	scratch, err := filepath.Glob(filepath.Join(globEscaper.Replace(c.dir.Scratch()), "*", "*"))
	for _, dir := range slices.Concat(boxes, scratch) {
		r, readErr := readRecord(dir)
		err = errors.Join(err, readErr)
		if r.Current != nil {
			delete(jobs, r.Current.Order.ID)
		}
	}
	return slices.Sorted(maps.Keys(jobs)), err
}

var globEscaper = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

// Stop cancels a job, and waits for its worker to upload what it has. It reports whether the job was still going.
func (c *Client) Stop(ctx context.Context, id JobID) (bool, error) {
	// The stop blob reaches the worker even while Temporal is down.
	if err := (JobStore{Bucket: c.bucket, Job: id}).AskStop(ctx); err != nil {
		return false, err
	}
	for going, deadline := false, time.Now().Add(stopTimeout); ; going = true {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		seen, err := c.temporal.Describe(asking, id)
		if err == nil && !seen.Over && (!going || seen.Queued) {
			err = c.temporal.Cancel(asking, id)
		}
		cancel()
		if errors.Is(err, ErrUnknown) || err == nil && seen.Over {
			return going, nil
		} else if err != nil {
			return false, fmt.Errorf("%s is told to stop, and that is not confirmed: %w", id, noAnswer(c.temporal, err))
		} else if time.Now().After(deadline) {
			return false, fmt.Errorf("%s is told to stop, and its worker has not ended it yet", id)
		}
		time.Sleep(slowPoll / 4)
	}
}

// Sweep salvages what unclaimed jobs have made: those of a task that was
// given up, of a command that was killed, and of a worker that came back late.
func (c *Client) Sweep(ctx context.Context, j Janitor) error {
	jobs, err := c.Jobs(ctx, j.Boxes)
	if err != nil || len(jobs) == 0 {
		return err
	}
	if _, err := WorkersOn(ctx, c.temporal, c.Queue); err != nil {
		return err
	}
	for _, id := range jobs {
		if ctx.Err() != nil {
			break
		}
		err = errors.Join(err, c.sweepOne(ctx, j, JobStore{Bucket: c.bucket, Job: id}))
	}
	return err
}

// sweepOne deletes only the blobs that were there before the salvage.
func (c *Client) sweepOne(ctx context.Context, j Janitor, store JobStore) error {
	if _, err := c.Stop(ctx, store.Job); err != nil {
		return err
	}
	blobs, err := store.List(ctx, "")
	var notes []string
	if m := taskInJobID().FindStringSubmatch(string(store.Job)); m != nil && err == nil {
		id, idErr := task.ParseID(m[1])
		b, boxErr := box.ForImport(ctx, j.Into)
		if err = errors.Join(idErr, boxErr); err == nil {
			op := box.Op{Into: j.Into, MaxWriteBack: j.MaxWriteBack}
			notes, err = strays{store, b, op, func(snapshot git.OID) error { return j.Keep(id, snapshot) }, c.dir.TrashDir()}.save(ctx, nil)
		}
	}
	if err == nil {
		err = store.Delete(ctx, blobs)
	}
	for _, note := range notes {
		err = errors.Join(err, errors.New(note))
	}
	return err
}

// strays saves the checkpoints of a job's runs whose results did not count.
type strays struct {
	store JobStore
	box   *box.Box
	op    box.Op
	keep  func(git.OID) error
	// trashDir takes the parts of a checkpoint that cannot be put on a ref.
	trashDir string
}

// saveStrays keeps the work of the runs that another run replaced.
func (p *player) saveStrays(ctx context.Context, outcome *Outcome) error {
	if p.Stray == nil || p.op.Into == nil {
		return nil
	}
	notes, err := strays{p.store(), p.box, p.op, p.Stray, p.client.dir.TrashDir()}.save(ctx, p.Current.Logged)
	outcome.Notes = append(outcome.Notes, notes...)
	return err
}

// save keeps the last checkpoint of each run, unless it is the one in the log. After an error the blobs must not be deleted.
func (s strays) save(ctx context.Context, logged map[string]Ref) (notes []string, err error) {
	all, err := s.store.List(ctx, CheckpointBlob)
	last := map[string]Ref{}
	for _, ref := range all {
		if ref.Number() > last[ref.Run()].Number() {
			last[ref.Run()] = ref
		}
	}
	for _, run := range slices.Sorted(maps.Keys(last)) {
		if last[run] == logged[run] {
			continue
		}
		note, runErr := s.saveOne(ctx, last[run])
		err = errors.Join(err, runErr)
		if note != "" {
			notes = append(notes, fmt.Sprintf("work of %s that did not count %s", s.store.Job, note))
		}
	}
	return notes, err
}

func (s strays) saveOne(ctx context.Context, ref Ref) (note string, err error) {
	checkpoint, err := GetJSON[Checkpoint](ctx, s.store, ref)
	if unreadable(err) {
		return fmt.Sprintf("cannot be read (%v)", err), nil
	} else if err != nil || !checkpoint.Work {
		return "", err
	}
	_, refusal := admit(ctx, s.box.Importer(s.op), checkpoint, map[Ref]error{}, s.store.readPart(ctx))
	if refusal == nil {
		return "", s.keep(checkpoint.Output.Snapshot)
	} else if errors.Is(refusal, ErrStore) || ctx.Err() != nil {
		return "", refusal
	}
	trash := salvage.NewTrash(s.trashDir)
	for _, part := range checkpoint.Parts {
		if err := s.store.Download(ctx, part.Data, filepath.Join(string(trash), filepath.Base(rejectedFile(part)))); err != nil && !unreadable(err) {
			return "", err
		}
	}
	return fmt.Sprintf("was not taken (%v); what there is of it is kept for 30 days in %s", refusal, trash), nil
}
