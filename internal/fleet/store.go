package fleet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

const (
	// maxJSON bounds a JSON blob. It is above the longest message of a sandbox.
	maxJSON = 256 << 20
	// parallel is how many requests one job has under way at a blob store.
	parallel = 8
)

var (
	// ErrDamaged means that a blob's content does not match its name.
	ErrDamaged = errors.New("it does not match its hash")
	// ErrMissing means that the store lacks a blob.
	ErrMissing = errors.New("it is not in the blob store")
	// ErrStore marks a failure of the blob store, which a retry may cure.
	ErrStore = errors.New("the blob store failed")

	blobName = text.Pattern(`^[a-z]+\.(\w*)\.(\d+)\.([0-9a-f]{64})$`)
)

// Kind is the first part of a blob's name.
type Kind string

// The kinds of blob.
const (
	JobBlob        Kind = "job"
	DataBlob       Kind = "data"
	LogBlob        Kind = "tape" // Stored names cannot change.
	CheckpointBlob Kind = "checkpoint"
	WantBlob       Kind = "want"
	// StopBlob asks for a stop without Temporal, which may be down.
	StopBlob Kind = "stop"
	// A WantBlob asks for objects, a PromiseBlob says that they are coming, and a SupplyBlob lists them. Both have the want's hash as Run.
	PromiseBlob Kind = "promise"
	SupplyBlob  Kind = "supply"
)

// Label is a blob's name without its hash.
type Label struct {
	Kind Kind
	// Run tells the runs of a job apart, and Number orders segments and checkpoints.
	Run    string
	Number int
}

// Ref names a blob of a job: KIND.RUN.NUMBER.SHA256.
type Ref struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

func (r Ref) field(i int) string {
	if m := blobName().FindStringSubmatch(r.Name); m != nil {
		return m[i]
	}
	return ""
}

// Run returns the Run of the blob's label.
func (r Ref) Run() string { return r.field(1) }

// Number returns the Number of the blob's label, or 0.
func (r Ref) Number() int {
	n, _ := strconv.Atoi(r.field(2)) // The zero Ref comes before every other.
	return n
}

// Sum returns the hash of the blob's content, or "" if the name is malformed.
func (r Ref) Sum() string { return r.field(3) }

// JobStore is the part of a bucket that holds one job's blobs.
type JobStore struct {
	Bucket Bucket
	Job    JobID
	// Retry, if set, reports whether to try again an upload that has been failing for the given time.
	Retry func(failing time.Duration) bool
}

// separator ends a job's id in a key. With a slash, a file store would keep an empty directory for each job.
const separator = "+"

func (s JobStore) key(name string) string { return string(s.Job) + separator + name }

func storeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStore, err)
}

// storeReader marks read errors as ErrStore, to tell them from errors of the disk that is written to.
type storeReader struct{ io.Reader }

func (s storeReader) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = storeError(err)
	}
	return n, err
}

// transferTimeout bounds a request for size bytes, so that a store which stalls counts as failed.
func transferTimeout(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const least, bytesPerSecond = 30 * time.Second, 50_000
	return context.WithTimeout(ctx, least+time.Duration(size/bytesPerSecond)*time.Second)
}

// withTempFile calls use with a file that is already unlinked, so no kill leaves it behind.
func withTempFile(use func(*os.File) error) error {
	file, err := os.CreateTemp("", "belay-blob-")
	if err != nil {
		return err
	}
	if err = os.Remove(file.Name()); err == nil {
		err = use(file)
	}
	return errors.Join(err, file.Close())
}

// Put stores what write writes. If that is empty, Put stores nothing and returns the zero Ref.
func (s JobStore) Put(ctx context.Context, label Label, write func(io.Writer) error) (ref Ref, err error) {
	err = withTempFile(func(file *os.File) error {
		sum := sha256.New()
		if err := write(io.MultiWriter(file, sum)); err != nil {
			return err
		}
		size, err := file.Seek(0, io.SeekCurrent)
		if err != nil || size == 0 {
			return err
		}
		ref = Ref{fmt.Sprintf("%s.%s.%d.%x", label.Kind, label.Run, label.Number, sum.Sum(nil)), size}
		for began := time.Now(); ; time.Sleep(min(time.Second/4+time.Since(began)/4, 5*time.Second)) {
			limited, cancel := transferTimeout(ctx, size)
			err := s.Bucket.Put(limited, s.key(ref.Name), io.NewSectionReader(file, 0, size))
			cancel()
			if err == nil || s.Retry == nil || !s.Retry(time.Since(began)) {
				return storeError(err)
			}
		}
	})
	return ref, err
}

// Copy writes a blob to w. It checks the hash afterwards, so w must not be used if Copy fails.
func (s JobStore) Copy(ctx context.Context, ref Ref, w io.Writer) error {
	if ref.Sum() == "" {
		return fmt.Errorf("the blob %q: %w", ref.Name, ErrDamaged)
	}
	ctx, cancel := transferTimeout(ctx, ref.Size)
	defer cancel()
	content, err := s.Bucket.Get(ctx, s.key(ref.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the blob %s: %w", s.key(ref.Name), ErrMissing)
	} else if err != nil {
		return storeError(err)
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(w, sum), storeReader{io.LimitReader(content, ref.Size+1)})
	err = errors.Join(err, storeError(content.Close()))
	if err == nil && fmt.Sprintf("%x", sum.Sum(nil)) != ref.Sum() {
		err = fmt.Errorf("the blob %s: %w", s.key(ref.Name), ErrDamaged)
	}
	return err
}

// Read passes a blob to read after checking its hash. It does nothing for the zero Ref.
func (s JobStore) Read(ctx context.Context, ref Ref, read func(io.Reader) error) error {
	if ref == (Ref{}) {
		return nil
	}
	return withTempFile(func(file *os.File) error {
		if err := s.Copy(ctx, ref, file); err != nil {
			return err
		}
		return read(io.NewSectionReader(file, 0, ref.Size))
	})
}

// Record lists the types that are stored as JSON blobs.
type Record interface {
	JobSpec | Segment | Checkpoint | []RepoObjects | []Part
}

// PutJSON stores a record.
func PutJSON[T Record](ctx context.Context, s JobStore, label Label, record T) (Ref, error) {
	return s.Put(ctx, label, func(w io.Writer) error { return json.NewEncoder(w).Encode(record) })
}

// ErrNewer means that a job has fields that this version does not know.
var ErrNewer = errors.New("it is of a later version")

// GetJSON reads a record. An unknown field in a JobSpec is an error.
func GetJSON[T Record](ctx context.Context, s JobStore, ref Ref) (record T, err error) {
	if ref.Size > maxJSON {
		return record, fmt.Errorf("the blob %q is too large: %w", ref.Name, ErrDamaged)
	}
	var data bytes.Buffer
	if err := s.Copy(ctx, ref, &data); err != nil {
		return record, err
	}
	decoder := json.NewDecoder(&data)
	if strings.HasPrefix(ref.Name, string(JobBlob)) {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(&record); err != nil {
		return record, fmt.Errorf("the blob %s: %w (%w)", s.key(ref.Name), ErrNewer, err)
	}
	return record, nil
}

// List returns the blobs whose names begin with start.
func (s JobStore) List(ctx context.Context, start Kind) ([]Ref, error) {
	ctx, cancel := transferTimeout(ctx, 0)
	defer cancel()
	refs, err := s.Bucket.List(ctx, s.key(string(start)))
	for i := range refs {
		refs[i].Name = strings.TrimPrefix(refs[i].Name, s.key(""))
	}
	// A file that is still being written has a longer name.
	return slices.DeleteFunc(refs, func(ref Ref) bool { return start != "" && ref.Sum() == "" }), storeError(err)
}

// Delete removes blobs, if they are there.
func (s JobStore) Delete(ctx context.Context, refs []Ref) error {
	var deletions errgroup.Group
	deletions.SetLimit(parallel)
	for _, ref := range refs {
		deletions.Go(func() error {
			ctx, cancel := transferTimeout(ctx, 0)
			defer cancel()
			if err := s.Bucket.Delete(ctx, s.key(ref.Name)); !errors.Is(err, fs.ErrNotExist) {
				return storeError(err)
			}
			return nil
		})
	}
	return deletions.Wait()
}

// AskStop writes the blob that tells the job's workers to stop.
func (s JobStore) AskStop(ctx context.Context) error {
	_, err := PutJSON(ctx, s, Label{Kind: StopBlob}, []Part{})
	return err
}

// Has reports whether the job has a blob of the given kind.
func (s JobStore) Has(ctx context.Context, kind Kind) (bool, error) {
	refs, err := s.List(ctx, kind)
	return len(refs) > 0, err
}

// Download atomically replaces a file with a blob.
func (s JobStore) Download(ctx context.Context, ref Ref, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return box.WriteAtomic(path, 0o644, func(w io.Writer) error { return s.Copy(ctx, ref, w) })
}

func withFile(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(read(file), file.Close())
}

// PutFile stores a file's content.
func (s JobStore) PutFile(ctx context.Context, path string) (Ref, error) {
	return s.Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error {
		return withFile(path, func(r io.Reader) error { return wire.CopyFrom(r)(w) })
	})
}
