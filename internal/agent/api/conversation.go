package api

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/transcript"
)

// keepFor is how long an untouched conversation can be resumed.
const keepFor = 30 * 24 * time.Hour

// conversation is the stored history from which a coder resumes. One without an id is never saved.
type conversation struct {
	id, path string
	// masker keeps credentials out of the file.
	masker transcript.Masker

	Said  history     `json:"said"`
	Total agent.Usage `json:"total"`
}

// open returns the conversation that turn continues, or a new one. They are kept
// with the user's state, since sandboxes share their cache directory.
func open(turn agent.Turn, key string) (*conversation, *agent.Failure) {
	state := turn.Env.Get("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = filepath.Join(turn.Env.Get("HOME"), ".local", "state")
	}
	if !filepath.IsAbs(state) {
		return nil, failure(cannotSave(errors.New("HOME is not set")))
	}
	dir := filepath.Join(state, "belay", "conversations")
	c := &conversation{id: cmp.Or(turn.Resume.ID, rand.Text()), masker: transcript.NewMasker(turn.Env, key)}
	c.path = filepath.Join(dir, filepath.Base(c.id)+".json")
	if turn.Resume.ID == "" {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, failure(cannotSave(err))
		}
		if err := prune(dir); err != nil {
			turn.Say("old conversations were not removed: " + err.Error())
		}
		return c, nil
	}
	data, err := os.ReadFile(c.path)
	if err == nil {
		err = json.Unmarshal(data, c)
	}
	if err != nil {
		return nil, &agent.Failure{Kind: agent.Forgotten, Message: "the conversation cannot be resumed: " + err.Error()}
	}
	return c, nil
}

func (c *conversation) save() error {
	if c.id == "" {
		return nil
	}
	data, err := json.Marshal(conversation{Said: c.Said.masked(c.masker.Mask), Total: c.Total})
	if err == nil {
		err = renameio.WriteFile(c.path, data, 0o600, renameio.WithTempDir(filepath.Dir(c.path)))
	}
	if err != nil {
		return cannotSave(err)
	}
	return nil
}

func cannotSave(err error) error {
	why := fmt.Sprintf("the conversation cannot be kept (%v); set XDG_STATE_HOME to a directory that you can write", err)
	return &refusal{Kind: agent.BadSetup, Message: why}
}

func prune(dir string) error {
	entries, failed := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > keepFor {
			err = os.Remove(filepath.Join(dir, entry.Name()))
		}
		// Another task may be pruning too.
		if !errors.Is(err, fs.ErrNotExist) {
			failed = errors.Join(failed, err)
		}
	}
	return failed
}
