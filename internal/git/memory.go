package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay-run/belay/internal/text"
)

// memory caches answers that git would certainly give again.
type memory struct {
	mu       sync.Mutex
	settings map[Repo]remembered
	// compared is the latest call of Deltas.
	compared atomic.Pointer[comparison]
}

type comparison struct {
	repo     Repo
	from, to OID
	deltas   []Delta
}

// remembered is a repository's settings, with the content of each file that they come from.
type remembered struct {
	config Config
	files  map[string]string
}

type memoryKey struct{}

// WithMemory returns a context that caches git's settings and the latest diff. It is meant to last one run.
func WithMemory(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoryKey{}, &memory{settings: map[Repo]remembered{}})
}

// memoryOf returns the cache in ctx, or an empty one.
func memoryOf(ctx context.Context) *memory {
	if m, ok := ctx.Value(memoryKey{}).(*memory); ok {
		return m
	}
	return &memory{settings: map[Repo]remembered{}}
}

// Config reads the repository's settings. It uses cached ones only while every file that they come from is unchanged.
func (r *Repo) Config(ctx context.Context) (Config, error) {
	m := memoryOf(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	last, known := m.settings[*r]
	files, readable := r.contents(slices.AppendSeq(r.configFiles(), maps.Keys(last.files)))
	if known && readable && maps.Equal(files, last.files) {
		return slices.Clone(last.config), nil
	}
	config, origins, err := r.config(ctx)
	// Includes can depend on the branch, and on files that do not exist yet, so they are never cached.
	if err != nil || !readable || slices.ContainsFunc(config, func(s Setting) bool { return strings.HasPrefix(s.Key, "include") }) {
		return config, err
	}
	for _, origin := range origins {
		if _, read := files[origin]; !read {
			// The file may have changed since git read it. No real content matches this, so the next call asks git again.
			files[origin] = "\x00"
		}
	}
	m.settings[*r] = remembered{slices.Clone(config), files}
	return config, nil
}

// configFiles lists the usual places of git's settings. Config learns of any others from git's output.
func (r *Repo) configFiles() []string {
	home := os.Getenv("HOME")
	return []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git/config"),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		r.shared("config"), r.private("config.worktree"), r.private("commondir"),
	}
}

// contents reads the named files, with "" for a missing one. ok is false if any is unreadable, large or not a regular file.
func (r *Repo) contents(names []string) (files map[string]string, ok bool) {
	const largest = 1 << 20
	files = map[string]string{}
	for _, name := range names {
		at := name
		if !filepath.IsAbs(at) {
			at = r.Path(text.Raw(name))
		}
		info, err := os.Stat(at)
		if name == os.DevNull || errors.Is(err, fs.ErrNotExist) {
			files[name] = ""
			continue
		}
		if err != nil || !info.Mode().IsRegular() || info.Size() > largest {
			return nil, false
		}
		data, err := os.ReadFile(at)
		if err != nil {
			return nil, false
		}
		files[name] = string(data)
	}
	return files, true
}
