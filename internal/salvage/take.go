package salvage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/vault"
)

// Request says what to snapshot.
type Request struct {
	State *scan.State
	// Loose are stashes and commits to keep that HEAD may not reach.
	Loose []git.OID
	// Since, if set, also keeps the submodule commits whose gitlinks were committed after that commit.
	Since *git.OID
	// Subject says what the snapshot is for.
	Subject string
	// MaxFile is the size of the largest file to save.
	MaxFile int64
	// Last is returned as it is if nothing has changed since it was taken.
	Last Snapshot

	// into stores the snapshot. It is the repository's vault unless it is set.
	into *vault.Vault
	// refs asks for all of a nested repository's refs to be kept.
	refs bool
}

// Take saves a state in the vault. It writes nothing to the repository, and puts
// the snapshot on no ref: that is Keep's job.
func Take(ctx context.Context, r Request) (snapshot Snapshot, err error) {
	if r.into == nil {
		r.into, err = vault.Of(ctx, r.State.Repo)
	}
	if err == nil {
		snapshot, _, err = take(ctx, r)
	}
	if err != nil {
		return Snapshot{}, fmt.Errorf("snapshot %s: %w", r.State.Repo.Top, err)
	}
	return snapshot, nil
}

// Preview takes a snapshot only to read it, and calls read with a temporary repository that has it.
func Preview(ctx context.Context, r Request, read func(scratch *git.Repo, snapshot Snapshot) error) error {
	return r.State.Repo.WithScratch(func(scratch *git.Repo) error {
		r.into = &vault.Vault{Repo: scratch, Source: scratch}
		snapshot, err := Take(ctx, r)
		if err != nil {
			return err
		}
		return read(scratch, snapshot)
	})
}

// AllStashes is every stash of a state, as loose commits.
func AllStashes(state *scan.State) []git.OID {
	var commits []git.OID
	for _, stash := range state.Stashes {
		commits = append(commits, stash.OID)
	}
	return commits
}

// unreadDirectory finds the path in git's warning, so that the gap blocks only changes to that directory.
var unreadDirectory = text.Pattern(`^could not open directory '(.+/)': ([^:]+)$`)

// taker builds one snapshot.
type taker struct {
	Request
	repo     *git.Repo
	manifest Manifest
	// kept and parents are the tree and the parents of the manifest's commit.
	kept    []git.Edit
	parents []git.OID
	// packs are files to store, by the nested snapshot that each holds.
	packs map[*Nested]*os.File
	cache *vault.Cache
	// items is the blob of the manifest's items, where they are stored apart.
	items git.OID
}

func take(ctx context.Context, r Request) (_ Snapshot, _ Manifest, err error) {
	state := r.State
	t := &taker{Request: r, repo: state.Repo, packs: map[*Nested]*os.File{}}
	t.manifest = Manifest{Format: manifestFormat, Head: state.Head, Branch: state.Branch}
	for _, filter := range state.Rules.Filters {
		t.manifest.Filters = append(t.manifest.Filters, filter.Name)
	}
	if err := t.findLoose(ctx); err != nil {
		return Snapshot{}, Manifest{}, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, state.Version(), t.manifest.Loose, state.Unread, state.Cut)))
	if r.Last.Digest == digest && len(r.Last.Missing) == 0 {
		return r.Last, Manifest{}, nil
	}
	defer func() {
		for _, pack := range t.packs {
			err = errors.Join(err, pack.Close())
		}
	}()
	for _, why := range state.Unread {
		if m := unreadDirectory().FindStringSubmatch(why); m != nil {
			t.miss(text.Raw(m[1]), "could not open directory: "+m[2])
		} else {
			t.miss("", why)
		}
	}
	if state.Cut {
		t.miss("", "git status lists too many paths")
	}
	snapshot := Snapshot{Repo: t.repo, Digest: digest, Entries: state.EntriesDigest()}
	snapshot.Commit, err = t.takeLikeLast(ctx)
	if err == nil && snapshot.Commit == "" {
		snapshot.Commit, err = t.takeAfresh(ctx)
	}
	snapshot.Clean, snapshot.Missing = snapshot.Commit == state.Head, t.manifest.Missing
	snapshot.Submodules = len(t.manifest.Items) > len(state.Entries)
	return snapshot, t.manifest, err
}

// takeAfresh returns the snapshot's commit, which is HEAD for a clean tree.
func (t *taker) takeAfresh(ctx context.Context) (git.OID, error) {
	for _, entry := range t.State.Entries {
		item := Item{Change: entry.Change, File: entry.File, Nested: t.nest(ctx, entry.Path, entry.Nested), WasIgnored: entry.WasIgnored}
		t.manifest.Items = append(t.manifest.Items, item)
	}
	if err := t.keepCommittedSubmodules(ctx); err != nil {
		return "", err
	}
	if len(t.manifest.Items)+len(t.parents)+len(t.manifest.Missing) == 0 {
		return t.State.Head, nil
	}
	t.cache = t.into.Cache(string(t.repo.Top))
	commit, err := t.into.Import(ctx, t.write)
	if err = t.cache.Close(err); err != nil {
		return "", err
	}
	return commit, t.remember(commit)
}

func (t *taker) miss(path text.Raw, why string) {
	t.manifest.Missing = append(t.manifest.Missing, Gap{path, why})
}

// findLoose keeps those of the loose commits that exist and that HEAD lacks.
func (t *taker) findLoose(ctx context.Context) (err error) {
	candidates := slices.Clone(t.Loose)
	if t.State.Operation != "" {
		remembered, err := t.repo.OperationCommits(ctx)
		if err != nil {
			return err
		}
		candidates = append(candidates, remembered...)
	}
	if t.refs {
		if t.manifest.Refs, err = t.repo.CommitRefs(ctx); err != nil {
			return err
		}
		t.manifest.Stashes = t.State.Stashes
		for _, tip := range t.manifest.Refs {
			candidates = append(candidates, tip.OID)
		}
	}
	// The repository may have lost a commit that an earlier snapshot has.
	lacking, err := t.into.Commits(ctx, git.Range{Tips: candidates, Not: []git.OID{t.State.Head}})
	wanted := map[git.OID]bool{}
	for _, commit := range candidates {
		wanted[commit] = true
	}
	for _, commit := range lacking {
		if wanted[commit.OID] {
			t.manifest.Loose = append(t.manifest.Loose, commit.OID)
		}
	}
	t.parents = slices.Clone(t.manifest.Loose)
	return err
}

// write streams the snapshot's objects.
func (t *taker) write(im *git.Importer) (git.Parent, error) {
	for i := range t.manifest.Items {
		if err := t.save(im, &t.manifest.Items[i]); err != nil {
			t.miss(t.manifest.Items[i].Path, reason(err))
		}
	}
	if err := t.storePacks(im); err != nil {
		return "", err
	}
	return t.assemble(im)
}

// assemble makes the commits of a manifest whose objects are stored.
func (t *taker) assemble(im *git.Importer) (git.Parent, error) {
	var index, tree []git.Edit
	for _, item := range t.manifest.Items {
		if n := item.Nested; n != nil && n.Pack != "" {
			t.kept = append(t.kept, git.Edit{Path: text.Raw(n.Commit + ".pack"), Object: git.Object{Mode: git.ModeFile, OID: n.Pack}})
		}
		if item.Index != item.Head {
			index = append(index, git.Edit{Path: item.Path, Object: item.Index})
		}
		for stage, held := range item.Stages {
			if held.Mode != "" {
				t.kept = append(t.kept, git.Edit{Path: text.Raw("stage"+strconv.Itoa(stage+1)+"/") + item.Path, Object: held})
			}
		}
		if item.Saved.Mode != "" || item.File.Kind == scan.Absent {
			tree = append(tree, git.Edit{Path: item.Path, Object: item.Saved})
		}
	}
	if len(t.manifest.Items) >= manyItems {
		var err error
		if t.items, err = storeJSON(im, t.manifest.Items); err != nil {
			return "", err
		}
	}
	return t.commit(im, index, tree)
}

// commit makes the snapshot's commits, given what the index and the working tree change in HEAD.
func (t *taker) commit(im *git.Importer, index, tree []git.Edit) (git.Parent, error) {
	manifest := t.manifest
	if t.items != "" {
		manifest.Format, manifest.Items = splitFormat, nil
		t.kept = append(t.kept, git.Edit{Path: itemsFile, Object: git.Object{Mode: git.ModeFile, OID: t.items}})
	}
	blob, err := storeJSON(im, manifest)
	if err != nil {
		return "", err
	}
	t.kept = append(t.kept, git.Edit{Path: manifestFile, Object: git.Object{Mode: git.ModeFile, OID: blob}})

	head := git.Parent(t.manifest.Head)
	message := "belay: " + text.Line(t.Subject, 200)
	if len(t.manifest.Missing) > 0 {
		message += incomplete + "could not save " + DescribeGaps(t.manifest.Missing)
	}
	staged := im.Commit("belay: index\n", head, index)
	rest := im.Commit("belay: manifest\n", "", t.kept, text.Convert[git.Parent](t.parents)...)
	return im.Commit(message+trailer, head, tree, staged, rest), nil
}

func storeJSON[T any](im *git.Importer, value T) (git.OID, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return im.Blob(bytes.NewReader(data), int64(len(data)))
}

// save stores what is on disk at the item's path.
func (t *taker) save(im *git.Importer, item *Item) (err error) {
	at := t.repo.Path(item.Path)
	saved := git.Object{Mode: git.ModeFile}
	switch item.File.Kind {
	case scan.Absent:
		return nil
	case scan.Unreadable:
		return errors.New("unreadable, or not a regular file")
	case scan.Repository:
		if item.Nested != nil && item.Nested.Manifest.Head != "" && item.Nested.SHA256 == t.repo.SHA256 {
			item.Saved = git.Object{Mode: git.ModeGitlink, OID: item.Nested.Manifest.Head}
		}
		return nil
	case scan.Symlink:
		var target string
		if target, err = os.Readlink(at); err == nil {
			saved.Mode = git.ModeSymlink
			saved.OID, err = im.Blob(strings.NewReader(target), int64(len(target)))
		}
	case scan.Regular:
		if item.File.Perm&0o100 != 0 {
			saved.Mode = git.ModeExecutable
		}
		saved.OID, err = t.saveFile(im, at)
	}
	if errors.Is(err, fs.ErrNotExist) {
		item.File = scan.File{} // Deleted since the scan.
		return nil
	}
	if err == nil {
		item.Saved = saved
	}
	return err
}

func (t *taker) saveFile(im *git.Importer, at string) (git.OID, error) {
	stamp := scan.StampOf(at)
	blob := t.cache.Blob(stamp)
	if blob != "" {
		return blob, nil
	}
	f, info, err := scan.OpenFile(at)
	if err != nil {
		return "", err
	}
	if info.Size() > t.MaxFile {
		err = fmt.Errorf("%s, over the limit of %s", humanize.IBytes(uint64(info.Size())), humanize.IBytes(uint64(t.MaxFile)))
	} else if blob, err = im.Blob(f, info.Size()); errors.Is(err, io.EOF) {
		err = errors.New("it shrank while it was read")
	} else if err == nil {
		t.cache.Add(stamp, blob)
	}
	return blob, errors.Join(err, f.Close())
}

// reason returns err's message without the path, which a Gap has already.
func reason(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err.Error()
	}
	return err.Error()
}
