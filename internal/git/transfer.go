package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/text"
)

// The commands in this file move objects between repositories that do not trust each other, so neither fetches from the other.

// packing builds a git pack-objects command for what tips reach and not does not.
func packing(tips, not []OID, args ...string) call {
	revs := slices.Clone(tips)
	for _, name := range not {
		revs = append(revs, "^"+name)
	}
	// Deltas that exist are reused, and a search for new ones costs more than it saves on one machine.
	pack := []string{"pack-objects", "--quiet", "--revs", "--delta-base-offset", "--window=0", "--compression=1", "--missing=allow-any"}
	return command(append(pack, args...)...).withTimeout(longTimeout).input(joined(revs, "\n"))
}

// storingIn returns the variables that make git write new objects to another directory, and still read the repository's.
func (r *Repo) storingIn(objects string) []string {
	readable := quote(text.Raw(r.Objects()))
	if r.Alternate != "" {
		readable += ":" + quote(r.Alternate)
	}
	return []string{"GIT_OBJECT_DIRECTORY=" + objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + readable}
}

// Objects is the repository's object directory.
func (r *Repo) Objects() string { return r.shared("objects") }

// Export packs the objects that are reachable from tips, but not from not, into the directory objects.
// It writes nothing to the repository.
func (r *Repo) Export(ctx context.Context, objects string, tips, not []OID) error {
	if err := os.MkdirAll(filepath.Join(objects, "pack"), 0o777); err != nil {
		return err
	}
	c := packing(tips, not, "--non-empty", filepath.Join(objects, "pack", "pack"))
	return r.run(ctx, c.withEnv(r.storingIn(objects)...).withConfig("core.fsync=none"))
}

// CopyTo stores in another repository, on disk for good, the objects that are reachable from tips but not from not.
func (r *Repo) CopyTo(ctx context.Context, to *Repo, tips, not []OID) error {
	if err := os.MkdirAll(filepath.Join(to.Objects(), "pack"), 0o777); err != nil {
		return err
	}
	base := filepath.Join(to.Objects(), "pack", "pack")
	out, err := r.output(ctx, packing(tips, not, "--non-empty", base).withEnv(r.storingIn(to.Objects())...))
	if err != nil || !r.Partial() {
		return err
	}
	// The mark tells git that the remote has what the pack's commits lack.
	for _, name := range records(out, "\n") {
		err = errors.Join(err, os.WriteFile(base+"-"+name+".promisor", nil, 0o666))
	}
	return err
}

// Bundle writes a pack of what tips reach and not does not.
func (r *Repo) Bundle(ctx context.Context, w io.Writer, tips, not []OID) error {
	c := packing(tips, not, "--stdout")
	c.stdout = w
	return r.run(ctx, c)
}

// quarantine makes a directory that git gc removes if a kill leaves it behind.
func (r *Repo) quarantine() (string, error) { return os.MkdirTemp(r.Objects(), "tmp_objdir-belay-") }

// Admit stores a pack from an untrusted source and returns its uncompressed size. It stores nothing unless every
// object passes fsck and refers only to objects that exist, and the size fits into room.
func (r *Repo) Admit(ctx context.Context, pack io.Reader, room int64) (size int64, err error) {
	quarantine, err := r.quarantine()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(quarantine)) }()
	if err := errors.Join(os.Mkdir(filepath.Join(quarantine, "pack"), 0o777), os.MkdirAll(r.shared("objects/pack"), 0o777)); err != nil {
		return 0, err
	}
	c := command("index-pack", "--stdin", "--strict").withEnv(r.storingIn(quarantine)...).withTimeout(longTimeout)
	c.stdin = pack
	out, err := r.line(ctx, c)
	if err != nil {
		return 0, err
	}
	var name string
	if _, err := fmt.Sscanf(out, "pack\t%s", &name); err != nil {
		return 0, err
	}
	if size, err = r.inflated(ctx, quarantine, room); err != nil {
		return size, err
	}
	// The index moves last, since git sees a pack once it has one.
	for _, file := range []string{"pack/pack-" + name + ".pack", "pack/pack-" + name + ".idx"} {
		if err := os.Rename(filepath.Join(quarantine, file), filepath.Join(r.Objects(), file)); err != nil {
			return size, err
		}
	}
	return size, nil
}

// Borrower makes dir a repository that has the object directory lent as a read-only alternate.
func Borrower(ctx context.Context, dir, lent string, sha256 bool, shallow []OID) (*Repo, error) {
	r, err := Create(ctx, dir, sha256)
	if err != nil {
		return nil, err
	}
	return r, errors.Join(writeAlternates(r.Objects(), lent), r.SetShallow(shallow))
}

// Create makes dir an empty repository.
func Create(ctx context.Context, dir string, sha256 bool) (*Repo, error) {
	if err := Init(ctx, dir, "--object-format="+ObjectFormat(sha256)); err != nil {
		return nil, err
	}
	gitDir := text.Raw(filepath.Join(dir, ".git"))
	return &Repo{Top: text.Raw(dir), GitDir: gitDir, CommonDir: gitDir, SHA256: sha256}, nil
}

// ObjectFormat is git's name for the hash that a repository uses.
func ObjectFormat(sha256 bool) string {
	if sha256 {
		return "sha256"
	}
	return "sha1"
}

// AddAlternate lets the repository read another object directory from now on.
func (r *Repo) AddAlternate(lent string) error {
	return writeAlternates(r.Objects(), append(Alternates(r.Objects()), lent)...)
}

// Alternates lists the object directories that an object directory borrows from.
func Alternates(objects string) (dirs []string) {
	data, _ := os.ReadFile(filepath.Join(objects, "info", "alternates")) // Most have none.
	for line := range strings.Lines(string(data)) {
		if dir := Unquote(strings.TrimSuffix(line, "\n")); dir != "" && dir[0] != '#' {
			dirs = append(dirs, absFrom(objects+"/", dir))
		}
	}
	return dirs
}

func writeAlternates(objects string, lent ...string) error {
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o777); err != nil {
		return err
	}
	// Git LFS reads no quotes here, so only a path that needs them has them.
	for i, dir := range lent {
		if strings.Contains(dir, "\n") {
			lent[i] = quote(text.Raw(dir))
		}
	}
	return os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(joined(lent, "\n")), 0o666)
}

// StandIn makes dir a bare repository that has just these refs, and reads its objects from lent.
func StandIn(dir, lent string, sha256 bool, refs []Tip) error {
	config := Config{{"core.repositoryformatversion", "1"}, {"core.bare", "true"}, {"extensions.objectformat", ObjectFormat(sha256)}}
	err := errors.Join(writeAlternates(filepath.Join(dir, "objects"), lent), os.MkdirAll(filepath.Join(dir, "refs"), 0o777))
	for name, content := range map[string]string{"HEAD": "ref: refs/heads/main\n", "config": string(config.File()), "packed-refs": packedRefs(refs)} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o666))
	}
	return err
}

// StartWithRefs gives a repository that [Create] has just made its refs in one file, as git clone does.
// [Repo.SetRefs] would write two files for each.
func (r *Repo) StartWithRefs(tips []Tip) error {
	return renameio.WriteFile(r.shared("packed-refs"), []byte(packedRefs(tips)), 0o666)
}

// packedRefs is the content of a packed-refs file. It has no header, so git sorts it and peels its tags.
func packedRefs(tips []Tip) string {
	var lines strings.Builder
	for _, tip := range tips {
		fmt.Fprintf(&lines, "%s %s\n", tip.OID, tip.Ref)
	}
	return lines.String()
}

// PrivateAt is the bare repository of belay's own at dir.
func PrivateAt(dir string, sha256 bool) *Repo {
	at := text.Raw(dir)
	return &Repo{Top: at, GitDir: at, CommonDir: at, SHA256: sha256, Private: true}
}

// WithScratch calls fn with a temporary repository that can read all of r's objects. What fn stores there is deleted afterwards.
func (r *Repo) WithScratch(fn func(scratch *Repo) error) error {
	return withTempDir(func(dir string) error {
		shallow, err := r.Shallow()
		if err != nil {
			return err
		}
		if err := StandIn(dir, r.Objects(), r.SHA256, nil); err != nil {
			return err
		}
		scratch := PrivateAt(dir, r.SHA256)
		if err := scratch.SetShallow(shallow); err != nil {
			return err
		}
		return fn(scratch)
	})
}

// Configure adds settings to the repository's own file.
func (r *Repo) Configure(settings Config) error {
	file, err := os.OpenFile(r.shared("config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(settings.File())
	return errors.Join(err, file.Close())
}

// SetRefs sets each ref to its OID, whatever its old value. There may be thousands, so it syncs none.
func (r *Repo) SetRefs(ctx context.Context, tips []Tip) error {
	if len(tips) == 0 {
		return nil
	}
	var lines strings.Builder
	for _, tip := range tips {
		fmt.Fprintf(&lines, "update %s\x00%s\x00\x00", tip.Ref, tip.OID)
	}
	return r.run(ctx, command("update-ref", "-z", "--stdin").withConfig("core.fsync=none").input(lines.String()))
}

// TagsUpTo lists the tags of commit and its ancestors.
func (r *Repo) TagsUpTo(ctx context.Context, commit OID) ([]Tip, error) {
	out, err := r.output(ctx, command("for-each-ref", "--format=%(objectname) %(refname)", "--merged="+string(commit), "--", string(Tags)))
	return parseTips(out), err
}

// Compact merges small packs, and drops no object.
func (r *Repo) Compact(ctx context.Context) error {
	return r.run(ctx, command("repack", "-d", "-q", "--geometric=2").withTimeout(longTimeout))
}

// Restash puts a stash's commit back on the list.
func (r *Repo) Restash(ctx context.Context, commit OID, subject string) error {
	return r.run(ctx, command("stash", "store", "--quiet", "--message="+subject, string(commit)))
}

// UsesFilter reports whether an attribute sends some tracked file through the named filter.
func (r *Repo) UsesFilter(ctx context.Context, name string) (bool, error) {
	out, err := r.output(ctx, command("ls-files", "-z", "--", ":(attr:filter="+name+")").withEnv("GIT_LITERAL_PATHSPECS=0"))
	return out != "", err
}

// ErrTooLarge is a pack whose objects, once inflated, take more room than there is.
var ErrTooLarge = errors.New("the pack's objects are too large")

// inflated sums the uncompressed sizes of the objects in one object directory, and fails if the sum is over room.
func (r *Repo) inflated(ctx context.Context, objects string, room int64) (sum int64, err error) {
	c := command("cat-file", "--batch-all-objects", "--unordered", "--buffer", "--batch-check=%(objectsize)")
	err = r.stream(ctx, c.withEnv("GIT_OBJECT_DIRECTORY="+objects), func(out *bufio.Reader) error {
		lines := bufio.NewScanner(out)
		for lines.Scan() {
			size, err := strconv.ParseInt(lines.Text(), 10, 64)
			if err != nil {
				return err
			}
			sum += size
			if sum > room {
				return ErrTooLarge
			}
		}
		return lines.Err()
	})
	return sum, err
}

// VetPack checks another repository's untrusted pack, which is stored here as a blob. Its objects must pass fsck
// and fit into room, but may refer to objects outside the pack. VetPack returns their size and stores nothing.
func (r *Repo) VetPack(ctx context.Context, blob OID, sha256 bool, room int64) (size int64, err error) {
	dir, err := r.quarantine()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	scratch, err := Create(ctx, dir, sha256)
	if err != nil {
		return 0, err
	}
	if err := r.EachObject(ctx, []OID{blob}, func(_ int, _ int64, pack io.Reader) error {
		c := command("index-pack", "--stdin", "--fsck-objects").withTimeout(longTimeout)
		c.stdin = pack
		return scratch.run(ctx, c)
	}); err != nil {
		return 0, err
	}
	return scratch.inflated(ctx, scratch.Objects(), room)
}
