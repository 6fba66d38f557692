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

// askTimeout bounds a request to Temporal or the blob store while a person waits for the answer.
const askTimeout = 5 * time.Second

// Client is a project's link to a fleet.
type Client struct {
	config.Fleet
	dir      statedir.Dir
	temporal Temporal
	bucket   Bucket
}

// Dial returns a client for the settings. It contacts no server yet.
func Dial(ctx context.Context, settings config.Fleet, dir statedir.Dir) (c *Client, err error) {
	if settings.BlobURL == "" {
		return nil, fault.Usage.Errorf("the fleet needs a blob store that its workers share; " +
			"name one with: belay config set fleet.blob_url s3://BUCKET (or file:///DIR)")
	}
	drivers, err := DriversOf(ctx)
	if err != nil {
		return nil, err
	}
	c = &Client{Fleet: settings, dir: dir}
	if c.temporal, err = drivers.Temporal(); err == nil {
		c.bucket, err = drivers.Bucket(ctx, settings.BlobURL)
	}
	return c, err
}

// Used reports whether the project has ever sent a job to the fleet.
func Used(dir statedir.Dir) bool {
	_, err := os.Lstat(dir.FleetID())
	return err == nil
}

// project returns the prefix of the project's job ids. A copy of the project gets another prefix, so it leaves these jobs alone.
func (c *Client) project() (string, error) {
	// The seed is kept as a symlink, which is created atomically.
	if err := os.Symlink(rand.Text(), c.dir.FleetID()); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	seed, err := os.Readlink(c.dir.FleetID())
	host, hostErr := os.Hostname()
	return fmt.Sprintf("belay-%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{seed, host, c.dir.Root}))), errors.Join(err, hostErr)
}

// Address names the Temporal server.
func (c *Client) Address() string { return c.temporal.Address() }

// Workers lists the workers on the task queue and on the reproduction queue.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	workers, err := WorkersOn(ctx, c.temporal, c.Queue)
	if err != nil {
		return nil, err
	}
	more, err := WorkersOn(ctx, c.temporal, ReproductionQueue(c.Queue))
	return append(workers, more...), err
}

// WorkersOn lists a queue's workers, sorted by name. Its error names the fix.
func WorkersOn(ctx context.Context, temporal Temporal, queue string) ([]Worker, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	workers, err := temporal.Workers(ctx, queue)
	if err != nil && fault.KindOf(err) != fault.Usage {
		err = noAnswer(temporal, err)
	}
	slices.SortFunc(workers, func(a, b Worker) int { return strings.Compare(a.Name, b.Name) })
	return workers, err
}

// ErrNoAnswer means that Temporal cannot be reached.
var ErrNoAnswer = errors.New("does not answer")

func noAnswer(temporal Temporal, cause error) error {
	return fault.Usage.Errorf("%s %w (%w); check TEMPORAL_ADDRESS, which is HOST:PORT, and TEMPORAL_TLS and TEMPORAL_TLS_SERVER_CA_CERT_PATH, "+
		"or start one with: temporal server start-dev", temporal.Address(), ErrNoAnswer, cause)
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

// CheckStore is [CheckBucket] for the project's blob store.
func (c *Client) CheckStore(ctx context.Context) error { return CheckBucket(ctx, c.bucket, c.BlobURL) }

// CheckBucket writes, reads and deletes a blob.
func CheckBucket(ctx context.Context, bucket Bucket, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 3*askTimeout)
	defer cancel()
	store := JobStore{Bucket: bucket, Job: JobID("belay-check-" + rand.Text())}
	ref, err := PutJSON(ctx, store, Label{Kind: DataBlob}, []Part{})
	if err == nil {
		err = errors.Join(store.Copy(ctx, ref, io.Discard), store.Delete(ctx, []Ref{ref}))
	}
	if err != nil {
		why := text.Tail(text.Line(err.Error(), 5000), 200)
		return fault.Usage.Errorf("%s cannot be used (%s); check that it is up, its URL and the credentials for it", ShownURL(url), why)
	}
	return nil
}

// ReproductionQueue returns the name of the reproduction queue that goes with a task queue.
func ReproductionQueue(queue string) string { return queue + "-reproduce" }

// ShownURL quotes a blob store's URL for a command line.
func ShownURL(value string) string { return text.ShellLine([]string{value}) }
