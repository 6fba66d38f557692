package fleet

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Download replaces a file by a blob, in one step.
func (s Shelf) Download(ctx context.Context, ref Ref, path string) (err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	if err := s.Copy(ctx, ref, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func withFile(path string, read func(io.Reader) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(read(file), file.Close())
}

// PutFile stores a file's content.
func (s Shelf) PutFile(ctx context.Context, path string) (Ref, error) {
	return s.Put(ctx, Label{Kind: DataBlob}, func(w io.Writer) error {
		return withFile(path, func(r io.Reader) error {
			_, err := io.Copy(w, r)
			return err
		})
	})
}
