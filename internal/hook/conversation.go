package hook

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/donecheck"
	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/retention"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/undo"
	"github.com/belay-run/belay/internal/vault"
	"github.com/belay-run/belay/internal/work"
)

// conversation is the state that belay keeps between the hook calls of one conversation with an agent.
type conversation struct {
	// id is a hash of the CLI's session id, for use in file names and refs.
	id, file string

	Rules    Rules               `json:"rules"`
	Baseline *donecheck.Baseline `json:"baseline"`
	// Start is the tree at the prompt, and Carried the agent's uncommitted paths in it. Last is the latest snapshot.
	Start   salvage.Snapshot `json:"start"`
	Carried []text.Raw       `json:"carried,omitempty"`
	Last    salvage.Snapshot `json:"last"`
	// Carry is what the agent had left at its last stop, when HEAD was at Head.
	Carry *donecheck.Carry `json:"carry"`
	Head  git.OID          `json:"head,omitempty"`
	// Told has the fingerprints of the states that a stop was blocked for. Settled says that the latest state needs no more blocks.
	Told    []string `json:"told,omitempty"`
	Settled bool     `json:"settled,omitempty"`
	// InTurn says that no stop has followed the prompt, as when a turn is interrupted.
	InTurn bool `json:"in_turn,omitempty"`
	// Turn is the latest turn as the vault's history has it, and Lost what the user has been told of its losses.
	Turn *undo.Span `json:"turn,omitempty"`
	Lost []string   `json:"lost,omitempty"`
	// Blocks counts the stops that were blocked since the prompt.
	Blocks int `json:"blocks,omitempty"`
}

// records returns the directory of stored conversations. It is outside every repository, since an agent may change directory.
func records() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "belay", "hooks"), err
}

// load reads a session's conversation. If there is none, or with an error, it returns a new one.
func load(session string) (*conversation, error) {
	c := conversation{id: fmt.Sprintf("%x", sha256.Sum256([]byte(session)))[:12]}
	dir, err := records()
	if err != nil {
		return &c, err
	}
	c.file = filepath.Join(dir, c.id+".json")
	data, err := os.ReadFile(c.file)
	if errors.Is(err, fs.ErrNotExist) {
		return &c, nil
	}
	stored := c
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return &c, fmt.Errorf("read %s: %w", c.file, err)
	}
	return &stored, nil
}

func (c *conversation) save() error {
	crash.At(crash.HookWorked)
	data, err := json.Marshal(c)
	if err != nil || c.file == "" {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.file), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(c.file, data, 0o600)
}

func (c *conversation) forget() error { return os.RemoveAll(c.file) }

// snapshot saves the tree on a ref, unless the last snapshot already has it, or it is clean and HEAD has not moved.
func (c *conversation) snapshot(ctx context.Context, request salvage.Request) error {
	request.MaxFile = c.Rules.MaxFile
	if c.Last.Repo != nil && c.Last.Repo.Top == request.State.Repo.Top {
		request.Last = c.Last
	}
	last := c.Last
	c.Last = salvage.Snapshot{}
	saved, err := salvage.Take(ctx, request)
	if err == nil && saved.Ref == "" && (!saved.Clean || last.Commit != "" && saved.Commit != last.Commit) {
		saved, err = salvage.Keep(ctx, saved, work.Saving{Under: salvage.Conversations + git.Ref(c.id+"/")}.Next())
	}
	if err == nil {
		c.Last = saved
	}
	return err
}

// prune prunes the vault, and deletes the records of conversations that are older than salvage.TrashAge.
func (c *conversation) prune(ctx context.Context, repo *git.Repo) error {
	cutoff := time.Now().Add(-salvage.TrashAge)
	v, err := vault.Of(ctx, repo)
	if err == nil {
		err = retention.PruneIfDue(ctx, v, c.Rules.Vault)
	}
	dir, dirErr := records()
	if dirErr != nil {
		return errors.Join(err, dirErr)
	}
	entries, _ := os.ReadDir(dir) // There is none before the first.
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && info.ModTime().Before(cutoff) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
