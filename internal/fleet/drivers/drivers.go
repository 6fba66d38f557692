// Package drivers connects the fleet to Temporal and to blob stores. Only belay-fleet links it.
package drivers

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"sync"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/fileblob" // file://
	_ "gocloud.dev/blob/s3blob"   // s3://
	"gocloud.dev/gcerrors"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fleet"
)

// Drivers implements fleet.Drivers.
type Drivers struct {
	temporal func() (fleet.Temporal, error)
	mu       sync.Mutex
	buckets  map[string]bucket
}

// New returns drivers that connect on first use.
func New() *Drivers { return &Drivers{temporal: sync.OnceValues(dial), buckets: map[string]bucket{}} }

// Temporal returns the server that Temporal's own variables and settings name.
func (d *Drivers) Temporal() (fleet.Temporal, error) { return d.temporal() }

// Bucket opens the blob store at a URL that has passed config.CheckBlobURL.
func (d *Drivers) Bucket(ctx context.Context, address string) (fleet.Bucket, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if opened, ok := d.buckets[address]; ok {
		return opened, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	if u.Scheme == "file" {
		// A temporary file goes beside its target, since a rename cannot cross disks.
		query.Set("no_tmp_dir", "true")
		query.Set("create_dir", "true")
		query.Set("metadata", "skip")
	} else if !query.Has("response_checksum_validation") {
		// belay checks each blob against its name. The SDK would print a line for each blob that comes without a checksum.
		query.Set("response_checksum_validation", "when_required")
	}
	u.RawQuery = query.Encode()
	opened, err := blob.OpenBucket(context.WithoutCancel(ctx), u.String())
	if err != nil {
		return nil, fault.Usage.Errorf("%s cannot be opened (%w); correct the URL", fleet.ShownURL(address), err)
	}
	d.buckets[address] = bucket{opened}
	return d.buckets[address], nil
}

type bucket struct{ *blob.Bucket }

func notFound(err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	return err
}

func (b bucket) Put(ctx context.Context, key string, content io.Reader) error {
	return b.Upload(ctx, key, content, &blob.WriterOptions{ContentType: "application/octet-stream"})
}

func (b bucket) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	content, err := b.NewReader(ctx, key, nil)
	if err != nil {
		return nil, notFound(err)
	}
	return content, nil
}

func (b bucket) List(ctx context.Context, prefix string) (refs []fleet.Ref, err error) {
	for objects := b.Bucket.List(&blob.ListOptions{Prefix: prefix}); ; {
		object, err := objects.Next(ctx)
		switch {
		case errors.Is(err, io.EOF):
			return refs, nil
		case errors.Is(err, fs.ErrNotExist):
			// A file was deleted while its directory was being read.
			return b.List(ctx, prefix)
		case err != nil:
			return nil, err
		}
		refs = append(refs, fleet.Ref{Name: object.Key, Size: object.Size})
	}
}

func (b bucket) Delete(ctx context.Context, key string) error {
	return notFound(b.Bucket.Delete(ctx, key))
}
