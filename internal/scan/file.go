package scan

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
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
	// Changed is the ctime of a file that was not read. It shows an edit after which the modification time was set back.
	Changed int64 `json:"changed,omitempty"`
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

// Fingerprint reads the fingerprint of one path of repo.
func Fingerprint(repo *git.Repo, name text.Raw) File {
	return newReader().fingerprint(repo, name, lookAt(unix.AT_FDCWD, repo.Path(name)))
}

// lstatResult is what lstat says of a path.
type lstatResult struct {
	stamp Stamp
	mode  uint32
	err   error
	// hash is that of the file's content, if this process has read a file with the same stamp.
	hash string
}

// lookAt takes a path that is relative to the open directory dir, or absolute.
func lookAt(dir int, path string) lstatResult {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, strings.TrimSuffix(path, "/"), &stat, unix.AT_SYMLINK_NOFOLLOW)
	stamp := stampIn(&stat)
	return lstatResult{stamp, uint32(stat.Mode), err, knownHash(stamp)} //nolint:unconvert // It is narrower on macOS.
}

// lookAtAll shares a long list among the processor's cores.
func lookAtAll(repo *git.Repo, changes []git.Change) ([]lstatResult, error) {
	top, err := os.Open(string(repo.Top))
	if err != nil {
		return nil, err
	}
	const share = 2000
	looks, dir := make([]lstatResult, len(changes)), int(top.Fd())
	var looking sync.WaitGroup
	for start := 0; start < len(changes); start += share {
		looking.Go(func() {
			for i := start; i < min(start+share, len(changes)); i++ {
				looks[i] = lookAt(dir, string(changes[i].Path))
			}
		})
	}
	looking.Wait()
	return looks, top.Close()
}

func newReader() *reader { return &reader{budget: maxHashedTotal, directories: map[[2]string]bool{}} }

// reader takes fingerprints, and hashes at most budget more bytes.
type reader struct {
	budget int64
	waited bool
	// directories remembers which paths are real directories, by the working tree's top and the path in it.
	directories map[[2]string]bool
}

func (r *reader) fingerprint(repo *git.Repo, name text.Raw, found lstatResult) File {
	if !r.isInDirectory(repo, strings.TrimSuffix(string(name), "/")) || errors.Is(found.err, fs.ErrNotExist) {
		return File{}
	} else if found.err != nil {
		return File{Kind: Unreadable}
	}
	file := File{Kind: Unreadable, Size: found.stamp.size, Modified: found.stamp.modified}
	switch found.mode & unix.S_IFMT {
	case unix.S_IFDIR:
		if _, err := os.Lstat(repo.Path(name) + "/.git"); err == nil {
			return File{Kind: Repository}
		}
		return File{}
	case unix.S_IFREG:
		file.Kind, file.Perm = Regular, fs.FileMode(found.mode).Perm()
		if file.Size <= min(maxHashedFile, r.budget) {
			r.budget -= file.Size
			if file.Hash = found.hash; file.Hash == "" {
				file.Hash = hashOnce(repo.Path(name), found.stamp)
			}
		}
		if file.Hash == "" {
			file.Changed = r.settledChange(repo.Path(name), found.stamp)
		}
	case unix.S_IFLNK:
		if target, err := os.Readlink(repo.Path(name)); err == nil {
			file.Kind, file.Hash = Symlink, hex.EncodeToString([]byte(target))
		}
	}
	return file
}

// settledChange returns a file's ctime once the clock has ticked, so that the next edit gives it another. A scan waits for that only once.
func (r *reader) settledChange(path string, stamp Stamp) int64 {
	if stamp.settled {
		return stamp.changed
	}
	if !r.waited {
		r.waited = true
		time.Sleep(tickOf(time.Unix(0, stamp.changed)))
	}
	return stampNow(path).changed
}

// isInDirectory keeps a scan from following a directory that became a symlink.
func (r *reader) isInDirectory(repo *git.Repo, name string) bool {
	slash := strings.LastIndexByte(name, '/')
	if slash < 0 {
		return true
	}
	dir := name[:slash]
	key := [2]string{string(repo.Top), dir}
	is, known := r.directories[key]
	if !known {
		info, err := os.Lstat(repo.Path(text.Raw(dir)))
		is = r.isInDirectory(repo, dir) && (errors.Is(err, fs.ErrPermission) || err == nil && info.IsDir())
		r.directories[key] = is
	}
	return is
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
