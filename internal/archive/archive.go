// Package archive packs and unpacks files that a sandbox has had its hands on.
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

// Pack writes what is at the given paths of dir as an archive, or nothing if there are no
// files. A sandbox may be changing them, so no link leads out and no pipe is opened.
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
	if header.Mode, header.ModTime = int64(info.Mode().Perm()), info.ModTime(); info.IsDir() {
		header.Typeflag = tar.TypeDir
	} else if info.Mode().IsRegular() {
		header.Size = info.Size()
	}
	if p.room -= blockSize + header.Size; p.room < 0 {
		return errNoRoom
	}
	if name != "." {
		p.used, err = true, p.out.WriteHeader(header)
	}
	switch {
	case err != nil:
	case info.IsDir():
		return p.addEntries(name, file)
	case header.Size > 0:
		_, err = io.CopyN(p.out, file, header.Size)
	}
	return err
}

func (p *packer) addEntries(name string, dir *os.File) error {
	names, err := dir.Readdirnames(0)
	for i := 0; i < len(names) && err == nil; i++ {
		err = p.add(path.Join(name, names[i]))
	}
	return err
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
	for in := tar.NewReader(zipped); ; {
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
	return errors.Join(err, file.Close(), root.Chtimes(header.Name, header.ModTime, header.ModTime))
}
