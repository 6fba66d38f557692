// Package archive packs and unpacks files that a sandbox can write, and which are therefore not trusted.
package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/dustin/go-humanize"
)

// Pack writes the given paths of dir as a gzipped tar, or nothing if there are no files. A sandbox
// may be changing them, so Pack follows no link out of dir and never blocks on a pipe.
func Pack(w io.Writer, dir string, limit int64, paths ...string) (err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // The level is valid.
	p := &packer{root: root, out: tar.NewWriter(zipped), room: limit}
	for _, start := range paths {
		if err := p.add(path.Clean(start)); errors.Is(err, errNoRoom) {
			return fmt.Errorf("they are over %s", humanize.IBytes(uint64(limit)))
		} else if err != nil {
			return err
		}
	}
	if !p.used {
		return nil
	}
	return errors.Join(p.out.Close(), zipped.Close())
}

var errNoRoom = errors.New("no room")

type packer struct {
	root *os.Root
	out  *tar.Writer
	room int64
	used bool
}

// blockSize is what an entry costs besides its content.
const blockSize = 512

func (p *packer) add(name string) (err error) {
	info, err := p.root.Lstat(name)
	var file *os.File
	header := &tar.Header{Name: name}
	switch {
	case err != nil:
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, err = p.root.Readlink(name)
	case info.IsDir() || info.Mode().IsRegular():
		if file, err = p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			defer func() { err = errors.Join(err, file.Close()) }()
			info, err = file.Stat()
		}
	default:
		return nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	header.Mode, header.ModTime = int64(info.Mode().Perm()), info.ModTime()
	if info.IsDir() {
		header.Typeflag = tar.TypeDir
	} else if info.Mode().IsRegular() {
		header.Size = info.Size()
	}
	p.room -= blockSize + header.Size
	if p.room < 0 {
		return errNoRoom
	}
	if name != "." {
		p.used = true
		if err := p.out.WriteHeader(header); err != nil {
			return err
		}
	}
	if info.IsDir() {
		return p.addEntries(name, file)
	}
	if header.Size > 0 {
		_, err = io.CopyN(p.out, file, header.Size)
	}
	return err
}

func (p *packer) addEntries(name string, dir *os.File) error {
	names, err := dir.Readdirnames(0)
	if err != nil {
		return err
	}
	for _, entry := range names {
		if err := p.add(path.Join(name, entry)); err != nil {
			return err
		}
	}
	return nil
}

// Unpack puts an archive's files into dir, and nowhere else. A file that is there already stays.
func Unpack(archive io.Reader, dir string) (err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	zipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	in := tar.NewReader(zipped)
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = unpackOne(root, header, in)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
}

func unpackOne(root *os.Root, header *tar.Header, content io.Reader) error {
	if header.Typeflag == tar.TypeDir {
		return root.MkdirAll(header.Name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
		return err
	}
	if header.Typeflag == tar.TypeSymlink {
		return root.Symlink(header.Linkname, header.Name)
	}
	file, err := root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return root.Chtimes(header.Name, header.ModTime, header.ModTime)
}
