package fleet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/text"
)

// askTimeout is how long a question to Temporal or the blob store may take, where a person waits for the answer.
const askTimeout = 5 * time.Second

// Client is a project's link to a fleet.
type Client struct {
	config.Fleet
	dir      statedir.Dir
	temporal Temporal
	bucket   Bucket
}

// Dial reads the settings, and asks no server anything yet.
func Dial(ctx context.Context, settings config.Fleet, dir statedir.Dir) (c *Client, err error) {
	if settings.BlobURL == "" {
		return nil, fault.Usage.Errorf("the fleet needs a blob store that its workers share; name one with: belay config set fleet.blob_url s3://BUCKET (or file:///DIR)")
	}
	backend, err := BackendOf(ctx)
	if err != nil {
		return nil, err
	}
	c = &Client{Fleet: settings, dir: dir}
	if c.temporal, err = backend.Temporal(); err == nil {
		c.bucket, err = backend.Bucket(ctx, settings.BlobURL)
	}
	return c, err
}

// Used reports whether the project has ever sent a piece out.
func Used(dir statedir.Dir) bool {
	_, err := os.Lstat(dir.FleetID())
	return err == nil
}

// project leads the ids of the project's pieces. A copy of the project has another, so that it leaves them alone.
func (c *Client) project() (string, error) {
	// A link is made whole or not at all.
	if err := os.Symlink(rand.Text(), c.dir.FleetID()); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	seed, err := os.Readlink(c.dir.FleetID())
	host, hostErr := os.Hostname()
	return fmt.Sprintf("belay-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{seed, host, c.dir.Root}))), errors.Join(err, hostErr)
}

// Address names the Temporal server.
func (c *Client) Address() string { return c.temporal.Address() }

// Workers lists those on the queues of tasks and of reproductions.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	workers, err := WorkersOn(ctx, c.temporal, c.Queue)
	if err != nil {
		return nil, err
	}
	more, err := WorkersOn(ctx, c.temporal, ReproductionQueue(c.Queue))
	return append(workers, more...), err
}

// WorkersOn lists a queue's by name. Its error names the fix.
func WorkersOn(ctx context.Context, temporal Temporal, queue string) ([]Worker, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	workers, err := temporal.Workers(ctx, queue)
	if fault.KindOf(err) != fault.Usage && err != nil {
		err = noAnswer(temporal, err)
	}
	slices.SortFunc(workers, func(a, b Worker) int { return strings.Compare(a.Name, b.Name) })
	return workers, err
}

// ErrNoAnswer is a Temporal that cannot be reached.
var ErrNoAnswer = errors.New("does not answer")

func noAnswer(temporal Temporal, cause error) error {
	return fault.Usage.Errorf("%s %w (%w); check TEMPORAL_ADDRESS, which is HOST:PORT, and TEMPORAL_TLS and TEMPORAL_TLS_SERVER_CA_CERT_PATH, or start one with: temporal server start-dev",
		temporal.Address(), ErrNoAnswer, cause)
}

// NoWorker says that nobody serves a queue, and how to change that.
func (c *Client) NoWorker(queue string) string {
	return "no worker is on the queue " + queue + "; " + c.startOne()
}

func (c *Client) startOne() string {
	flag := ""
	if c.Queue != config.DefaultQueue {
		flag = " --queue " + c.Queue
	}
	return fmt.Sprintf("start one with: belay worker%s --blob-url %s", flag, ShownURL(c.BlobURL))
}

// CheckStore writes, reads and deletes a blob.
func (c *Client) CheckStore(ctx context.Context) error { return CheckBucket(ctx, c.bucket, c.BlobURL) }

// CheckBucket writes, reads and deletes a blob.
func CheckBucket(ctx context.Context, bucket Bucket, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*askTimeout)
	defer cancel()
	shelf := Shelf{Bucket: bucket, Piece: PieceID("belay-check-" + rand.Text())}
	ref, err := PutJSON(ctx, shelf, Label{Kind: DataBlob}, []Part{})
	if err == nil {
		err = errors.Join(shelf.Copy(ctx, ref, io.Discard), shelf.Delete(ctx, []Ref{ref}))
	}
	if err != nil {
		return fault.Usage.Errorf("%s cannot be used (%s); check that it is up, its URL and the credentials for it", ShownURL(url), text.Tail(text.Line(err.Error(), 5000), 200))
	}
	return nil
}
