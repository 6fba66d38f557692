// Package box is the directory that a sandbox works in, seen from outside. The
// coordinator writes only its inbound part and its state, and never runs git in the rest.
package box

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/text"
)

const stateFile = "box.json"

// Box holds a private clone and a private HOME from one start of a sandbox to the next.
type Box struct {
	Dir string
	State
	// Remote says that its clones are made on other machines. Stow then lists in Sources what it would have copied.
	Remote  bool
	Sources []Source
	// sinks say where each repository's new large files go.
	sinks map[wire.Store]git.LFSStore
}

// State is what the coordinator knows of a box. It is stored before it is relied on.
type State struct {
	// Loaded says that the clone is made, and Dirty that it may hold work which has not come out.
	Loaded bool `json:"loaded,omitempty"`
	Dirty  bool `json:"dirty,omitempty"`
	// Away says that all such work is on the fleet, whose janitor saves it if the box goes.
	Away bool `json:"away,omitempty"`
	// End is the command that ends a sandbox which can outlive belay.
	End []string `json:"end,omitempty"`
	// Stores has each repository's path, by its number, and Sent what is in each.
	Stores []text.Raw               `json:"stores,omitempty"`
	Sent   map[wire.Store][]git.OID `json:"sent,omitempty"`
	// Seen is the digest of the tree outside, when the clone last agreed with it.
	Seen string `json:"seen,omitempty"`
	// The rest is of the last shipment.
	Pushes    []wire.Push   `json:"pushes,omitempty"`
	Loose     []git.OID     `json:"loose,omitempty"`
	Missing   []salvage.Gap `json:"missing,omitempty"`
	Keepsakes []text.Raw    `json:"keepsakes,omitempty"`
}

// Open reads the box at dir, which need not exist.
func Open(dir string) (*Box, error) {
	b := &Box{Dir: dir}
	data, err := os.ReadFile(b.path(stateFile))
	if err == nil {
		err = json.Unmarshal(data, &b.State)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the sandbox's state: %w", err)
	}
	return b, nil
}

// Save stores the state.
func (b *Box) Save() error {
	data, err := json.Marshal(b.State)
	if err != nil {
		return err
	}
	return renameio.WriteFile(b.path(stateFile), data, 0o600, renameio.WithTempDir(b.Dir))
}

func (b *Box) path(name string) string { return filepath.Join(b.Dir, name) }

// Work is the top of the clone. Only a sandbox may run git there.
func (b *Box) Work() string { return b.path("work") }

// HoldsMore reports whether the clone has work beyond the files and the branch that have come out.
func (b *Box) HoldsMore() bool { return b.Dirty || len(b.Loose)+len(b.Missing) > 0 }

// Home is the sandbox's HOME.
func (b *Box) Home() string { return b.path("home") }

// Private is where the belay inside keeps its own files.
func (b *Box) Private() string { return b.path("state") }

// Inbound is what a sandbox may read of the project.
func (b *Box) Inbound() string { return b.path("in") }

func (b *Box) mounts() []policy.Mount {
	return []policy.Mount{
		{Source: b.Work(), Target: wire.Work, Writable: true}, {Source: b.Home(), Target: wire.Home, Writable: true},
		{Source: b.Private(), Target: wire.State, Writable: true}, {Source: b.Inbound(), Target: wire.Inbound},
	}
}

// Begin empties a box in which no clone was finished, and makes its directories.
func (b *Box) Begin(ctx context.Context) error {
	if err := b.Stop(ctx); err != nil || b.Loaded {
		return err
	}
	b.State = State{}
	err := salvage.RemoveAll(b.Dir)
	for _, mount := range b.mounts() {
		err = errors.Join(err, os.MkdirAll(mount.Source, 0o700))
	}
	return err
}

// Stop ends what a killed belay has left running in the box.
func (b *Box) Stop(ctx context.Context) error {
	if b.End == nil {
		return nil
	}
	said := &text.TailBuffer{Limit: 1000}
	exit, err := proc.Run(context.WithoutCancel(ctx), proc.Command{Argv: b.End, Env: proc.Environ(), Stderr: said})
	if err == nil && exit.Code != 0 {
		err = errors.New(text.Line(said.String(), 500))
	}
	if err != nil {
		return fmt.Errorf("end the container of %s: %w", b.Dir, err)
	}
	b.End = nil
	return b.Save()
}

// Clear deletes a box whose work has all come out, and moves its ignored files
// to the attic. With force, a clone with work that has not goes there whole.
func (b *Box) Clear(ctx context.Context, attic salvage.Trash, force bool) error {
	if err := b.Stop(ctx); err != nil {
		return err
	}
	var err error
	switch unsaved := b.Dirty && !b.Away || len(b.Missing) > 0; {
	case unsaved && !force:
		return fault.Refused.Errorf("its sandbox has work that no snapshot holds, in %s; copy that elsewhere, or give it up with --force", b.Work())
	case unsaved:
		// Without its name no git, editor or shell prompt obeys that directory's settings.
		if err = os.Rename(b.path("work/.git"), b.path("work/.git-of-sandbox")); err == nil || errors.Is(err, fs.ErrNotExist) {
			err = attic.Stow(b.Work())
		}
	case len(b.Keepsakes) > 0:
		if err = b.gatherKeepsakes(); err == nil {
			err = attic.Stow(b.path("sandbox"))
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
	// The state goes first: what a kill leaves of the rest is no clone.
	b.State = State{}
	if err := os.RemoveAll(b.path(stateFile)); err != nil {
		return err
	}
	return salvage.RemoveAll(b.Dir)
}

// gatherKeepsakes follows no link out of the box.
func (b *Box) gatherKeepsakes() (err error) {
	root, err := os.OpenRoot(b.Dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, root.Close()) }()
	for _, at := range b.Keepsakes {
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
