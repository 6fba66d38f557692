package scan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// Past these bounds a file is compared by its size and modification time, not by a hash.
const (
	maxHashedFile  = 8 << 20
	maxHashedTotal = 256 << 20
)

// Kind is the type of what is at a path on disk.
type Kind string

// A plain directory counts as Absent: its files are entries of their own.
const (
	Absent     Kind = ""
	Regular    Kind = "file"
	Symlink    Kind = "symlink"
	Repository Kind = "repository"
	// Unreadable is anything else: a socket, or a path that cannot be examined.
	Unreadable Kind = "unreadable"
)

// File is the fingerprint of what is at a path.
type File struct {
	Kind     Kind        `json:"kind,omitempty"`
	Perm     fs.FileMode `json:"perm,omitempty"`
	Size     int64       `json:"size,omitempty"`
	Modified int64       `json:"modified,omitempty"`
	// Hash is "" where the content was not read.
	Hash string `json:"hash,omitempty"`
}

// Same compares contents where both were read, and times otherwise.
func (f File) Same(other File) bool {
	if f.Kind != other.Kind || f.Size != other.Size || f.Perm&0o100 != other.Perm&0o100 {
		return false
	}
	if f.Hash != "" && other.Hash != "" {
		return f.Hash == other.Hash
	}
	return f.Modified == other.Modified
}

func (f File) identity() string {
	if f.Hash != "" {
		f.Modified = 0
	}
	return fmt.Sprint(f)
}

// Fingerprint reads the fingerprint of one path of repo.
func Fingerprint(repo *git.Repo, name text.Raw) File {
	return newReader().fingerprint(repo, name)
}

func newReader() *reader { return &reader{budget: maxHashedTotal, directories: map[string]bool{}} }

// reader takes fingerprints, and hashes at most budget more bytes.
type reader struct {
	budget int64
	// directories remembers which paths are real directories.
	directories map[string]bool
}

func (r *reader) fingerprint(repo *git.Repo, name text.Raw) File {
	if !r.isDirectory(repo, path.Dir(strings.TrimSuffix(string(name), "/"))) {
		return File{}
	}
	at := repo.Path(name)
	info, err := os.Lstat(at)
	if errors.Is(err, fs.ErrNotExist) {
		return File{}
	} else if err != nil {
		return File{Kind: Unreadable}
	}
	file := File{Kind: Unreadable, Size: info.Size(), Modified: info.ModTime().UnixNano()}
	switch {
	case info.IsDir():
		if _, err := os.Lstat(at + "/.git"); err == nil {
			return File{Kind: Repository}
		}
		return File{}
	case info.Mode().IsRegular():
		file.Kind, file.Perm = Regular, info.Mode().Perm()
		if file.Size <= min(maxHashedFile, r.budget) {
			r.budget -= file.Size
			file.Hash = hashOnce(at)
		}
	case info.Mode()&fs.ModeSymlink != 0:
		if target, err := os.Readlink(at); err == nil {
			file.Kind, file.Hash = Symlink, hex.EncodeToString([]byte(target))
		}
	}
	return file
}

// isDirectory keeps a scan from following a directory that became a symlink.
func (r *reader) isDirectory(repo *git.Repo, dir string) bool {
	if dir == "." {
		return true
	}
	at := repo.Path(text.Raw(dir))
	if _, known := r.directories[at]; !known {
		info, err := os.Lstat(at)
		r.directories[at] = r.isDirectory(repo, path.Dir(dir)) && (errors.Is(err, fs.ErrPermission) || err == nil && info.IsDir())
	}
	return r.directories[at]
}

// OpenFile opens a regular file, and neither follows a link nor waits on a
// pipe that was put in its place.
func OpenFile(name string) (*os.File, fs.FileInfo, error) {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: name, Err: errors.New("not a regular file")}
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// ReadFile reads a regular file of at most limit bytes.
func ReadFile(name string, limit int64) ([]byte, error) {
	f, _, err := OpenFile(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("%s is over the limit of %d bytes", name, limit)
	}
	return data, errors.Join(err, f.Close())
}

// hashFile returns "" for a file that cannot be read, which is then compared by its time.
func hashFile(name string) string {
	data, err := ReadFile(name, maxHashedFile)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// ChangedAt is when path was last written or renamed or, if it is gone, when its directory was.
func ChangedAt(repo *git.Repo, path text.Raw) time.Time {
	var stat unix.Stat_t
	at := filepath.Clean(repo.Path(path))
	for unix.Lstat(at, &stat) != nil && at != filepath.Dir(at) {
		at = filepath.Dir(at)
	}
	return time.Unix(stat.Ctim.Unix())
}
