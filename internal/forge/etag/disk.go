package etag

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	suffix = ".answer"
	// lifetime is how long an answer is kept after its last use.
	lifetime = 7 * 24 * time.Hour
)

func (c *Cache) path(request *http.Request) string {
	key := sha256.Sum256([]byte(request.URL.String() + "\n" + request.Header.Get("Accept")))
	return filepath.Join(c.Dir, fmt.Sprintf("%x%s", key, suffix))
}

// load returns nil if the file is missing or damaged. The next answer then replaces it.
func load(path string) (*entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, unlessMissing(err)
	}
	var kept entry
	intact := json.Unmarshal(data, &kept) == nil && kept.ETag != ""
	if !intact {
		return nil, nil
	}
	return &kept, nil
}

func (c *Cache) store(path string, answer entry) error {
	data, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	if err := os.Chmod(c.Dir, 0o700); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, data, 0o600, renameio.WithTempDir(c.Dir)); err != nil {
		return err
	}
	return c.prune()
}

// prune removes the answers that are past their lifetime, at most once an hour.
func (c *Cache) prune() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.pruned) < time.Hour {
		return nil
	}
	c.pruned = time.Now()
	files, err := os.ReadDir(c.Dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		// A temporary file that a killed process has left has the suffix in the middle of its name.
		if !strings.Contains(file.Name(), suffix) {
			continue
		}
		info, err := file.Info()
		if err == nil && time.Since(info.ModTime()) > lifetime {
			err = remove(filepath.Join(c.Dir, file.Name()))
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}

func touch(path string) error { return unlessMissing(os.Chtimes(path, time.Time{}, time.Now())) }

func remove(path string) error { return unlessMissing(os.Remove(path)) }

// unlessMissing allows for another process that has removed a file.
func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
