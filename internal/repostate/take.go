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
	// Since, if set, is an earlier state. No filter runs that is newer than that one.
	Since *State
	// Trusts, if set, reports whether a working tree may be recorded as it last was, without being read.
	Trusts func(top text.Raw) bool
}

// Take saves the repository as it is. If nothing has changed since the latest state, it returns that.
func Take(ctx context.Context, v *vault.Vault, r Request) (*State, error) {
	s, err := take(ctx, v, r)
	if err != nil {
		return nil, fmt.Errorf("save the state of %s: %w", text.Path(string(v.Source.Top)), err)
	}
	return s, nil
}

func take(ctx context.Context, v *vault.Vault, r Request) (*State, error) {
	last, err := Latest(v)
	if err != nil {
		return nil, err
	}
	last = cmp.Or(last, &State{})
	s := &State{Format: format, Top: v.Source.Top, Identity: vault.Identity(v.Source)}
	err = git.Together(func() error { return s.readRefs(ctx, v.Source) }, func() error { return s.readWorktrees(ctx, v, r, last) })
	if err != nil {
		return nil, err
	}
	if s.GitFiles, err = readGitFiles(ctx, v, s.Worktrees); err != nil {
		return nil, err
	}
	previous := *last
	previous.Saved = git.Tip{}
	then, thenErr := json.Marshal(previous)
	now, nowErr := json.Marshal(s)
	if err := errors.Join(thenErr, nowErr); err != nil || bytes.Equal(then, now) {
		return last, err
	}
	if err := s.write(ctx, v, now, r.Subject); err != nil {
		return nil, err
	}
	crash.At(crash.StateSaved)
	return s, vault.Write(v, latestFile, s)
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

func (s *State) readWorktrees(ctx context.Context, v *vault.Vault, r Request, last *State) error {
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
		w.Belays = isBelays(repo) && !slices.Contains(r.Own, w.Name)
		before := cmp.Or(last.Worktree(w.Name), &Worktree{})
		if before.Content != nil && r.Trusts != nil && r.Trusts(w.Top) {
			w.Content = before.Content
		} else if !w.Belays {
			if err := w.read(ctx, v, repo, r, before.Content); err == nil {
				s.Worktrees = append(s.Worktrees, w)
				continue
			} else if slices.Contains(r.Own, w.Name) || ctx.Err() != nil {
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

// read saves a working tree's files. last is what the latest state has of them, or nil.
func (w *Worktree) read(ctx context.Context, v *vault.Vault, repo *git.Repo, r Request, last *Content) error {
	state, err := r.scan(ctx, repo)
	if err != nil {
		return err
	}
	if w.Head = state.Head; state.Branch != "" {
		w.Branch = git.BranchRef(string(state.Branch))
	}
	w.Content = &Content{Digest: state.Digest(), Flags: state.Flagged, Rules: state.Rules}
	w.Rules.Ignored = nil
	if last != nil && last.Digest == w.Digest {
		w.Snapshot = last.Snapshot
	} else {
		snapshot, err := salvage.Take(ctx, salvage.Request{State: state, Subject: r.Subject, MaxFile: r.MaxFile})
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
	w.Ignored, w.Unlisted, err = readIgnored(ctx, v, state, r.Limits)
	return err
}

func (r Request) scan(ctx context.Context, repo *git.Repo) (*scan.State, error) {
	if known := r.Known; known != nil && known.Repo.GitDir == repo.GitDir {
		head, err := repo.Head(ctx)
		if err != nil || head.OID == known.Head && head.Ref.Short() == string(known.Branch) {
			return known, err
		}
	}
	var rules *scan.Rules
	if r.Since != nil {
		if before := r.Since.Worktree(repo.WorktreeName()); before != nil && before.Content != nil {
			rules = &before.Rules
		}
	}
	return scan.Read(ctx, repo, rules)
}

// write stores the state, whose JSON is data, on a new ref.
func (s *State) write(ctx context.Context, v *vault.Vault, data []byte, subject string) error {
	if err := v.SyncExtras(); err != nil {
		return err
	}
	var edits []git.Edit
	for path, file := range s.GitFiles {
		if file.Blob != "" {
			edits = append(edits, git.Edit{Path: gitFilesDir + path, Object: file.Object()})
		}
	}
	tips := s.Tips()
	for _, w := range s.Worktrees {
		if w.Content == nil {
			continue
		}
		tips = append(tips, w.Snapshot)
		for _, file := range w.Ignored {
			if blob := file.Blob; blob != "" {
				edits = append(edits, git.Edit{Path: text.Raw("ignored/" + blob[:2] + "/" + blob[2:]), Object: git.Object{Mode: git.ModeFile, OID: blob}})
			}
		}
	}
	parents, err := v.Peel(ctx, tips)
	if err != nil {
		return err
	}
	s.Saved.Ref = NewRef()
	s.Saved.OID, err = v.Import(ctx, func(im *git.Importer) (git.Parent, error) {
		blob, err := im.Blob(bytes.NewReader(data), int64(len(data)))
		edits = append(edits, git.Edit{Path: stateFile, Object: git.Object{Mode: git.ModeFile, OID: blob}})
		commit := im.Commit("belay: "+text.Line(subject, 200)+"\n", "", edits, text.Convert[git.Parent](parents)...)
		im.SetRef(s.Saved.Ref, commit)
		return commit, err
	})
	return err
}
