// Package backend is the fleet's Temporal and its blob stores. Only belay-fleet links it.
package backend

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

// Backend implements fleet.Backend.
type Backend struct {
	temporal func() (fleet.Temporal, error)
	mu       sync.Mutex
	buckets  map[string]bucket
}

// New connects to nothing yet.
func New() *Backend { return &Backend{temporal: sync.OnceValues(dial), buckets: map[string]bucket{}} }

// Temporal is the server that Temporal's own variables and settings name.
func (b *Backend) Temporal() (fleet.Temporal, error) { return b.temporal() }

// Bucket opens the blob store at a URL that has passed config.CheckBlobURL.
func (b *Backend) Bucket(ctx context.Context, address string) (fleet.Bucket, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if opened, ok := b.buckets[address]; ok {
		return opened, nil
	}
	u, err := url.Parse(address)
	if err != nil {
		return nil, err
	}
	query := u.Query()
	if u.Scheme == "file" {
		// A file is written beside its place, since a rename cannot cross disks.
		query.Set("no_tmp_dir", "true")
		query.Set("create_dir", "true")
		query.Set("metadata", "skip")
	} else if !query.Has("response_checksum_validation") {
		// Each blob is checked by its name. The SDK would print a line for each that its server gives no checksum of.
		query.Set("response_checksum_validation", "when_required")
	}
	u.RawQuery = query.Encode()
	opened, err := blob.OpenBucket(context.WithoutCancel(ctx), u.String())
	if err != nil {
		return nil, fault.Usage.Errorf("%s cannot be opened (%w); correct the URL", fleet.ShownURL(address), err)
	}
	b.buckets[address] = bucket{opened}
	return b.buckets[address], nil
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
			// A file went while its directory was being read.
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
