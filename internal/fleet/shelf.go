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
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/text"
)

const (
	// maxJSON is above the longest message of a sandbox.
	maxJSON = 256 << 20
	// parallel is how many requests one piece has under way at a blob store.
	parallel = 8
)

var (
	// ErrDamaged is a blob that is not what its name says.
	ErrDamaged = errors.New("it does not match its hash")
	// ErrMissing is one that the store lacks.
	ErrMissing = errors.New("it is not in the blob store")
	// ErrStore marks a failure of the blob store, which may pass.
	ErrStore = errors.New("the blob store failed")

	blobName = text.Pattern(`^[a-z]+\.(\w*)\.(\d+)\.([0-9a-f]{64})$`)
)

// Kind leads a blob's name.
type Kind string

// The kinds of blob.
const (
	JobBlob        Kind = "job"
	DataBlob       Kind = "data"
	TapeBlob       Kind = "tape"
	CheckpointBlob Kind = "checkpoint"
	WantBlob       Kind = "want"
	// StopBlob asks for a stop without Temporal, which may be away.
	StopBlob Kind = "stop"
	// A promise and a supply have the hash of their want as their Run.
	PromiseBlob Kind = "promise"
	SupplyBlob  Kind = "supply"
)

// Label is a blob's name without its hash.
type Label struct {
	Kind Kind
	// Run tells the runs of a piece apart, and Number orders segments and checkpoints.
	Run    string
	Number int
}

// Ref names a blob of a piece: KIND.RUN.NUMBER.SHA256.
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

// Run is that of its label.
func (r Ref) Run() string { return r.field(1) }

// Number is that of its label, or 0.
func (r Ref) Number() int {
	n, _ := strconv.Atoi(r.field(2)) // The zero Ref comes before every other.
	return n
}

// Sum is the hash of its content, or "" for a name that is none of belay's.
func (r Ref) Sum() string { return r.field(3) }

// Shelf is one piece's part of a bucket.
type Shelf struct {
	Bucket Bucket
	Piece  PieceID
	// Insist, if set, says whether an upload that has been failing for so long is tried again.
	Insist func(failing time.Duration) bool
}

// separator ends a piece's id in a key. With a slash, a directory would be left of each piece.
const separator = "+"

func (s Shelf) key(name string) string { return string(s.Piece) + separator + name }

func storeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrStore, err)
}

// stored tells the store's failures from those of the disk that is written to.
type stored struct{ io.Reader }

func (s stored) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if !errors.Is(err, io.EOF) {
		err = storeError(err)
	}
	return n, err
}

// within bounds a request for so many bytes, so that a store which stalls is one that fails.
func within(ctx context.Context, size int64) (context.Context, context.CancelFunc) {
	const least, bytesPerSecond = 30 * time.Second, 50_000
	return context.WithTimeout(ctx, least+time.Duration(size/bytesPerSecond)*time.Second)
}

// spool is a file that no kill leaves behind.
func spool(use func(*os.File) error) error {
	file, err := os.CreateTemp("", "belay-blob-")
	if err != nil {
		return err
	}
	if err = os.Remove(file.Name()); err == nil {
		err = use(file)
	}
	return errors.Join(err, file.Close())
}

// Put stores what write gives. Nothing is stored for nothing, and the Ref is zero then.
func (s Shelf) Put(ctx context.Context, label Label, write func(io.Writer) error) (ref Ref, err error) {
	err = spool(func(file *os.File) error {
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
			limited, cancel := within(ctx, size)
			err := s.Bucket.Put(limited, s.key(ref.Name), io.NewSectionReader(file, 0, size))
			if cancel(); err == nil || s.Insist == nil || !s.Insist(time.Since(began)) {
				return storeError(err)
			}
		}
	})
	return ref, err
}

// Copy writes a blob to w, and fails afterwards if that was not what ref names.
func (s Shelf) Copy(ctx context.Context, ref Ref, w io.Writer) error {
	if ref.Sum() == "" {
		return fmt.Errorf("the blob %q: %w", ref.Name, ErrDamaged)
	}
	ctx, cancel := within(ctx, ref.Size)
	defer cancel()
	content, err := s.Bucket.Get(ctx, s.key(ref.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the blob %s: %w", s.key(ref.Name), ErrMissing)
	} else if err != nil {
		return storeError(err)
	}
	sum := sha256.New()
	_, err = io.Copy(io.MultiWriter(w, sum), stored{io.LimitReader(content, ref.Size+1)})
	if err = errors.Join(err, storeError(content.Close())); err == nil && fmt.Sprintf("%x", sum.Sum(nil)) != ref.Sum() {
		err = fmt.Errorf("the blob %s: %w", s.key(ref.Name), ErrDamaged)
	}
	return err
}

// Read gives read a blob that has passed its check. It does nothing for the zero Ref.
func (s Shelf) Read(ctx context.Context, ref Ref, read func(io.Reader) error) error {
	if ref == (Ref{}) {
		return nil
	}
	return spool(func(file *os.File) error {
		if err := s.Copy(ctx, ref, file); err != nil {
			return err
		}
		return read(io.NewSectionReader(file, 0, ref.Size))
	})
}

// Record is what travels as JSON.
type Record interface {
	Job | Segment | Checkpoint | []Stock | []Part
}

// PutJSON stores a record.
func PutJSON[T Record](ctx context.Context, s Shelf, label Label, record T) (Ref, error) {
	return s.Put(ctx, label, func(w io.Writer) error { return json.NewEncoder(w).Encode(record) })
}

// ErrNewer is a job with more in it than this version knows.
var ErrNewer = errors.New("it is of a later version")

// GetJSON reads a record. A job must be understood whole.
func GetJSON[T Record](ctx context.Context, s Shelf, ref Ref) (record T, err error) {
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

// List gives the blobs whose names start so.
func (s Shelf) List(ctx context.Context, start Kind) ([]Ref, error) {
	ctx, cancel := within(ctx, 0)
	defer cancel()
	refs, err := s.Bucket.List(ctx, s.key(string(start)))
	for i := range refs {
		refs[i].Name = strings.TrimPrefix(refs[i].Name, s.key(""))
	}
	// A file that is still being written has a longer name.
	return slices.DeleteFunc(refs, func(ref Ref) bool { return start != "" && ref.Sum() == "" }), storeError(err)
}

// Delete removes blobs, if they are there.
func (s Shelf) Delete(ctx context.Context, refs []Ref) error {
	var deletions errgroup.Group
	deletions.SetLimit(parallel)
	for _, ref := range refs {
		deletions.Go(func() error {
			ctx, cancel := within(ctx, 0)
			defer cancel()
			if err := s.Bucket.Delete(ctx, s.key(ref.Name)); !errors.Is(err, fs.ErrNotExist) {
				return storeError(err)
			}
			return nil
		})
	}
	return deletions.Wait()
}

// AskStop leaves the piece's workers the order to stop.
func (s Shelf) AskStop(ctx context.Context) error {
	_, err := PutJSON(ctx, s, Label{Kind: StopBlob}, []Part{})
	return err
}

// Has reports whether there is a blob of a kind.
func (s Shelf) Has(ctx context.Context, kind Kind) (bool, error) {
	refs, err := s.List(ctx, kind)
	return len(refs) > 0, err
}
