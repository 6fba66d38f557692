// Package box manages a box: the directory on the host that holds one sandbox's clone, HOME and input. It starts the
// sandbox, and checks what comes out. The coordinator writes only the input and the state file, and never runs git in the clone.
package box

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

const stateFile = "box.json"

// Box is a sandbox's directory. It keeps a private clone and a private HOME from one start of the sandbox to the next.
type Box struct {
	Dir string
	State
	// Remote is true if the clones are made on other machines. WriteInput then lists in Sources what it would have copied.
	Remote  bool
	Sources []Source
	// EarlierHome, if it exists, becomes the HOME of a new clone.
	EarlierHome string
	// sinks say where each repository's new LFS objects go.
	sinks map[wire.Store]git.LFSStore
}

// State is what the coordinator knows of a box. It is stored before it is relied on.
type State struct {
	// Loaded is true once the clone is made, and Dirty while it may hold work that has not been imported.
	Loaded bool `json:"loaded,omitempty"`
	Dirty  bool `json:"dirty,omitempty"`
	// OnFleet is true if all such work is on the fleet, whose janitor saves it if the box is deleted.
	OnFleet bool `json:"away,omitempty"`
	// StopCommand ends a sandbox that can outlive belay.
	StopCommand []string `json:"end,omitempty"`
	// Stores has the path of each repository, indexed by its wire.Store, and Sent has the tips that were copied into each.
	Stores []text.Raw               `json:"stores,omitempty"`
	Sent   map[wire.Store][]git.OID `json:"sent,omitempty"`
	// SyncedDigest is the digest of the host's worktree when the clone last agreed with it.
	SyncedDigest string `json:"seen,omitempty"`
	// The remaining fields describe the last output.
	Pushes       []wire.Push   `json:"pushes,omitempty"`
	Loose        []git.OID     `json:"loose,omitempty"`
	Missing      []salvage.Gap `json:"missing,omitempty"`
	IgnoredPaths []text.Raw    `json:"keepsakes,omitempty"`
}

// Open reads the box at dir, which need not exist.
func Open(dir string) (*Box, error) {
	b := &Box{Dir: dir}
	if err := ReadJSON(b.path(stateFile), &b.State); err != nil {
		return nil, fmt.Errorf("read the sandbox's state: %w", err)
	}
	return b, nil
}

// Save stores the state.
func (b *Box) Save() error { return WriteJSON(b.path(stateFile), b.State) }

func (b *Box) path(name string) string { return filepath.Join(b.Dir, name) }

// Work is the top of the clone. Only a sandbox may run git there.
func (b *Box) Work() string { return b.path("work") }

// HoldsMore reports whether the clone has work beyond the files and the branch that have been imported.
func (b *Box) HoldsMore() bool { return b.Dirty || len(b.Loose)+len(b.Missing) > 0 }

// Home is the sandbox's HOME.
func (b *Box) Home() string { return b.path("home") }

// Private is where the belay inside keeps its own files.
func (b *Box) Private() string { return b.path("state") }

// Inbound is the directory of the sandbox's input, which is read-only inside.
func (b *Box) Inbound() string { return b.path("in") }

func (b *Box) mounts() []policy.Mount {
	return []policy.Mount{
		{Source: b.Work(), Target: wire.Work, Writable: true}, {Source: b.Home(), Target: wire.Home, Writable: true},
		{Source: b.Private(), Target: wire.State, Writable: true}, {Source: b.Inbound(), Target: wire.Inbound},
	}
}

// Prepare stops what is left running in the box. If the box has no finished clone, Prepare empties it and makes its directories.
func (b *Box) Prepare(ctx context.Context) error {
	if err := b.Stop(ctx); err != nil || b.Loaded {
		return err
	}
	b.State = State{}
	if err := salvage.RemoveAll(b.Dir); err != nil {
		return err
	}
	err := os.MkdirAll(b.Dir, 0o700)
	if _, none := os.Lstat(b.EarlierHome); err == nil && none == nil {
		err = os.Rename(b.EarlierHome, b.Home())
	}
	for _, mount := range b.mounts() {
		err = errors.Join(err, os.MkdirAll(mount.Source, 0o700))
	}
	return err
}

// Stop ends what a killed belay has left running in the box.
func (b *Box) Stop(ctx context.Context) error {
	if b.StopCommand == nil {
		return nil
	}
	said := &text.TailBuffer{Limit: 1000}
	exit, err := proc.Run(context.WithoutCancel(ctx), proc.Command{Argv: b.StopCommand, Env: proc.Environ(), Stderr: said})
	if err == nil && exit.Code != 0 {
		err = errors.New(text.Line(said.String(), 500))
	}
	if err != nil {
		return fmt.Errorf("end the container of %s: %w", b.Dir, err)
	}
	b.StopCommand = nil
	return b.Save()
}

// Clear deletes a box whose work has all been imported, and moves its ignored files to the trash.
// With force, a clone with unsaved work goes to the trash whole.
func (b *Box) Clear(ctx context.Context, trash salvage.Trash, force bool) error {
	if err := b.Stop(ctx); err != nil {
		return err
	}
	var err error
	switch unsaved := b.Dirty && !b.OnFleet || len(b.Missing) > 0; {
	case unsaved && !force:
		return fault.Refused.Errorf("its sandbox has work that no snapshot holds, in %s; copy that elsewhere, or give it up with --force", b.Work())
	case unsaved:
		// Once .git is renamed, no git, editor or shell prompt obeys the settings that the agent wrote there.
		if err = os.Rename(b.path("work/.git"), b.path("work/.git-of-sandbox")); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = trash.Stow(b.Work())
		}
	case len(b.IgnoredPaths) > 0:
		if err = b.gatherIgnored(); err == nil {
			err = trash.Stow(b.path("sandbox"))
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return b.Discard(ctx)
}

// Discard deletes a box, whatever it holds.
func (b *Box) Discard(ctx context.Context) error {
	if err := b.Stop(ctx); err != nil {
		return err
	}
	// The state file goes first, so that what a kill leaves behind is not taken for a clone.
	b.State = State{}
	if err := os.RemoveAll(b.path(stateFile)); err != nil {
		return err
	}
	return salvage.RemoveAll(b.Dir)
}

// gatherIgnored moves the ignored files that are worth keeping into one directory. It follows no link out of the box.
func (b *Box) gatherIgnored() (err error) {
	root, err := os.OpenRoot(b.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	for _, at := range b.IgnoredPaths {
		to := filepath.Join("sandbox", string(at))
		if err = root.MkdirAll(filepath.Dir(to), 0o700); err == nil {
			err = root.Rename(filepath.Join("work", string(at)), to)
		}
		// A listing may name a directory and then what is in it.
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
