package repostate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/vault"
)

// Limits says what a state saves.
type Limits struct {
	// MaxFile bounds a file that git does not ignore. MaxIgnoredFile bounds one that it does, and MaxIgnored all those of a working tree.
	MaxFile        int64 `json:"max_file"`
	MaxIgnoredFile int64 `json:"max_ignored_file"`
	MaxIgnored     int64 `json:"max_ignored"`
	// Caches names more cache directories.
	Caches []string `json:"caches,omitempty"`
}

// LimitsOf returns the limits that settings give.
func LimitsOf(settings *config.Config) Limits {
	return Limits{
		MaxFile: settings.Salvage.MaxFile, MaxIgnoredFile: settings.Vault.MaxIgnoredFile, MaxIgnored: settings.Vault.MaxIgnored,
		Caches: settings.Workspace.Caches,
	}
}

// Request says how to take a state.
type Request struct {
	Limits
	// Subject says what the state is for.
	Subject string
	// Own are working trees whose files are read even if they are belay's.
	Own []text.Raw
	// Known, if set, is a recent scan. It spares another, unless HEAD has moved.
	Known *scan.State
	// Saved are recent snapshots. One that holds a working tree as it is spares another.
	Saved []salvage.Snapshot
	// Since, if set, is an earlier state. No filter runs that is newer than that one.
	Since *State
	// Trusts, if set, reports whether a working tree may be recorded as it last was, without being read.
	Trusts func(top text.Raw) bool
}

// Take saves the repository as it is. If nothing has changed since the latest state, it returns that.
func Take(ctx context.Context, v *vault.Vault, r Request) (*State, error) {
	s, err := (&taker{Request: r, vault: v}).take(ctx)
	if err != nil {
		return nil, fmt.Errorf("save the state of %s: %w", text.Path(string(v.Source.Top)), err)
	}
	return s, nil
}

// taker builds one state.
type taker struct {
	Request
	vault *vault.Vault
	// state is the new one, and last the latest before it.
	state, last *State
	batches     []batch
}

func (t *taker) take(ctx context.Context) (*State, error) {
	v := t.vault
	last, err := Latest(v)
	if err != nil {
		return nil, err
	}
	s := &State{Format: format, Top: v.Source.Top, Identity: vault.Identity(v.Source)}
	t.state, t.last = s, cmp.Or(last, &State{})
	if err := git.Together(func() error { return s.readRefs(ctx, v.Source) }, func() error { return s.readModules(ctx, v.Source) }); err != nil {
		return nil, err
	}
	if err := t.readWorktrees(ctx); err != nil {
		return nil, err
	}
	gitFiles, err := s.listGitFiles(v, t.last.GitFiles)
	if err != nil {
		return nil, err
	}
	t.batches = append(t.batches, gitFiles)
	if slices.ContainsFunc(t.batches, func(b batch) bool { return len(b.unread) > 0 }) || !t.unchanged() {
		err = t.write(ctx)
	}
	for _, b := range t.batches {
		err = b.cache.Close(err)
	}
	if err != nil || s.Saved.OID == "" {
		return last, err
	}
	crash.At(crash.StateSaved)
	if last != nil && last.Identity != s.Identity && len(last.Refs) > 0 {
		if err := vault.Write(v, replacedFile, last); err != nil {
			return nil, err
		}
	}
	return s, vault.Write(v, latestFile, s)
}

func (t *taker) unchanged() bool {
	last := *t.last
	last.Saved = git.Tip{}
	then, thenErr := json.Marshal(last)
	now, nowErr := json.Marshal(t.state)
	return thenErr == nil && nowErr == nil && bytes.Equal(then, now)
}

// readModules passes over a submodule that git cannot read. The scan reports that, if it is checked out.
func (s *State) readModules(ctx context.Context, repo *git.Repo) error {
	s.Modules = map[text.Raw]map[git.Ref]git.OID{}
	for _, dir := range repo.ModuleDirs() {
		if tips, err := repo.Module(dir).Refs(ctx, git.Branches, git.Tags); err == nil {
			s.Modules[dir] = map[git.Ref]git.OID{}
			for _, tip := range tips {
				s.Modules[dir][tip.Ref] = tip.OID
			}
		}
	}
	return context.Cause(ctx)
}

func (s *State) readRefs(ctx context.Context, repo *git.Repo) (err error) {
	if s.Refs, s.Symbolic, err = repo.AllRefs(ctx); err != nil {
		return err
	}
	if s.Refs[git.StashRef] != "" {
		s.Stashes, err = repo.Stashes(ctx)
	}
	maps.DeleteFunc(s.Refs, func(ref git.Ref, _ git.OID) bool { return ref == git.StashRef || ref.Under(git.Namespace) })
	return err
}

func (t *taker) readWorktrees(ctx context.Context) error {
	v, s := t.vault, t.state
	repos, err := v.Source.Linked()
	if err != nil {
		return err
	}
	if v.Source.WorktreeName() == "" {
		repos = slices.Insert(repos, 0, v.Source)
	}
	heads := sync.OnceValues(func() ([]git.Worktree, error) { return v.Source.Worktrees(ctx) })
	for _, repo := range repos {
		if !repo.Connected() {
			continue
		}
		w := Worktree{Name: repo.WorktreeName(), Top: repo.Top}
		w.Belays = isBelays(repo) && !slices.Contains(t.Own, w.Name)
		before := cmp.Or(t.last.Worktree(w.Name), &Worktree{})
		if before.Content != nil && t.Trusts != nil && t.Trusts(w.Top) {
			w.Content = before.Content
		} else if !w.Belays {
			if err := t.readFiles(ctx, &w, repo, before.Content); err == nil {
				s.Worktrees = append(s.Worktrees, w)
				continue
			} else if slices.Contains(t.Own, w.Name) || ctx.Err() != nil {
				return err
			}
			// Another working tree that git cannot read stops no task. It is on record without its files.
			w.Content = nil
		}
		all, err := heads()
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(all, func(listed git.Worktree) bool { return listed.Path == w.Top }); i >= 0 {
			w.Branch, w.Head = all[i].Branch, all[i].Head
		}
		s.Worktrees = append(s.Worktrees, w)
	}
	return nil
}

// isBelays reports whether belay has made a worktree, for a task or a feature.
func isBelays(repo *git.Repo) bool {
	return repo.LockedByBelay() || userdir.Owner(filepath.Dir(string(repo.Top))) != "" || strings.Contains(string(repo.Top), "/"+scan.StateDir+"/")
}

// readFiles saves a working tree's files. last is what the latest state has of them, or nil.
func (t *taker) readFiles(ctx context.Context, w *Worktree, repo *git.Repo, last *Content) error {
	state, err := t.scan(ctx, repo)
	if err != nil {
		return err
	}
	if w.Head = state.Head; state.Branch != "" {
		w.Branch = git.BranchRef(string(state.Branch))
	}
	w.Content = &Content{Digest: state.Version(), Flags: state.Flagged, Rules: state.Rules}
	w.Rules.Ignored = nil
	if last != nil && last.Digest == w.Digest {
		w.Snapshot = last.Snapshot
	} else {
		request := salvage.Request{State: state, Subject: t.Subject, MaxFile: t.MaxFile}
		// A snapshot that lists committed submodules has more than a state wants.
		if i := slices.IndexFunc(t.Saved, func(s salvage.Snapshot) bool { return s.Repo.Top == repo.Top && !s.Submodules }); i >= 0 {
			request.Last = t.Saved[i]
		}
		snapshot, err := salvage.Take(ctx, request)
		if err != nil {
			return err
		}
		if !snapshot.Clean {
			w.Snapshot = snapshot.Commit
		}
		if len(snapshot.Missing) > 0 {
			w.Digest = ""
		}
	}
	t.batches = append(t.batches, w.listIgnored(t.vault, state, cmp.Or(last, &Content{}).Ignored, t.Limits))
	return nil
}

func (t *taker) scan(ctx context.Context, repo *git.Repo) (*scan.State, error) {
	if known := t.Known; known != nil && known.Repo.GitDir == repo.GitDir {
		head, err := repo.HeadAmong(ctx, t.state.Refs)
		if err != nil || head.OID == known.Head && head.Ref.Short() == string(known.Branch) {
			return known, err
		}
	}
	var rules *scan.Rules
	if t.Since != nil {
		if before := t.Since.Worktree(repo.WorktreeName()); before != nil && before.Content != nil {
			rules = &before.Rules
		}
	}
	return scan.Read(ctx, repo, rules)
}

// write stores the files that the vault lacks and, unless they turn out to be as they were, the state.
func (t *taker) write(ctx context.Context) error {
	s := t.state
	parents, err := t.parents(ctx)
	if err = errors.Join(err, t.vault.SyncExtras()); err != nil {
		return err
	}
	ref := NewRef()
	commit, err := t.vault.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		for _, b := range t.batches {
			b.store(im)
		}
		data, err := json.Marshal(s)
		if err != nil || t.unchanged() {
			return "", err
		}
		blob, err := im.Blob(bytes.NewReader(data), int64(len(data)))
		tree := append(s.files(), git.Edit{Path: stateFile, Object: git.Object{Mode: git.ModeFile, OID: blob}})
		commit := im.Commit("belay: "+text.Line(t.Subject, 200)+"\n", "", tree, text.Convert[git.Parent](parents)...)
		im.SetRef(ref, commit)
		return commit, err
	})
	s.Saved = git.Tip{Ref: ref, OID: commit}
	return err
}

// parents lists the commits that the state must keep.
func (t *taker) parents(ctx context.Context) ([]git.OID, error) {
	tips := t.state.Tips()
	for _, w := range t.state.Worktrees {
		if w.Content != nil && w.Snapshot != "" {
			tips = append(tips, w.Snapshot)
		}
	}
	// Only a branch is sure to name a commit.
	for ref := range t.state.Refs {
		if !ref.Under(git.Branches) && !ref.Under(git.Remotes) {
			return t.vault.Peel(ctx, tips)
		}
	}
	return tips, nil
}

// files lays out the saved files in the state's tree. An ignored one goes by its blob, since git does not take every path.
func (s *State) files() (tree []git.Edit) {
	for path, file := range s.GitFiles {
		if file.Blob != "" {
			tree = append(tree, git.Edit{Path: gitFilesDir + path, Object: file.Object()})
		}
	}
	for _, w := range s.Worktrees {
		for _, file := range cmp.Or(w.Content, &Content{}).Ignored {
			if blob := file.Blob; blob != "" {
				tree = append(tree, git.Edit{Path: text.Raw("ignored/" + blob[:2] + "/" + blob[2:]), Object: git.Object{Mode: git.ModeFile, OID: blob}})
			}
		}
	}
	return tree
}
