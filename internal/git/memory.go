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

	"github.com/belay-run/belay/internal/text"
)

// memory holds answers that git would surely give again.
type memory struct {
	mu       sync.Mutex
	settings map[Repo]remembered
	// deltas is the answer to the latest comparison.
	compared comparison
	deltas   []Delta
}

type comparison struct {
	repo     Repo
	from, to OID
}

// remembered is a repository's settings, with the content of each file that they come from.
type remembered struct {
	config Config
	files  map[string]string
}

type memoryKey struct{}

// WithMemory spares asking git the same thing twice under the returned context, which is meant to last one attempt.
func WithMemory(ctx context.Context) context.Context {
	return context.WithValue(ctx, memoryKey{}, &memory{settings: map[Repo]remembered{}})
}

// memoryOf is a new one where ctx has none.
func memoryOf(ctx context.Context) *memory {
	if m, ok := ctx.Value(memoryKey{}).(*memory); ok {
		return m
	}
	return &memory{settings: map[Repo]remembered{}}
}

// Config reads the settings in force in the repository. Remembered ones are
// used only while every file that git reads them from is the same, byte for byte.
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
	// What is included can hang on the branch, and on files that do not exist yet.
	if err != nil || !readable || slices.ContainsFunc(config, func(s Setting) bool { return strings.HasPrefix(s.Key, "include") }) {
		return config, err
	}
	for _, origin := range origins {
		if _, read := files[origin]; !read {
			// It was not read before git read it, so the next call must ask again.
			files[origin] = "\x00"
		}
	}
	m.settings[*r] = remembered{slices.Clone(config), files}
	return config, nil
}

// configFiles are those that git looks for. One that was built with another prefix names its system's file itself.
func (r *Repo) configFiles() []string {
	home := os.Getenv("HOME")
	return []string{
		cmp.Or(os.Getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), home+"/.config"), "git/config"),
		cmp.Or(os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig")),
		r.shared("config"), r.private("config.worktree"), r.private("commondir"),
	}
}

// contents has "" for a file that is not there. ok is false if one is no small regular file.
func (r *Repo) contents(names []string) (files map[string]string, ok bool) {
	const largest = 1 << 20
	files = map[string]string{}
	for _, name := range names {
		at := name
		if !filepath.IsAbs(at) {
			at = r.Path(text.Raw(name))
		}
		info, err := os.Stat(at)
		if files[name] = ""; name == os.DevNull || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || !info.Mode().IsRegular() || info.Size() > largest {
			return nil, false
		}
		data, err := os.ReadFile(at)
		if files[name] = string(data); err != nil {
			return nil, false
		}
	}
	return files, true
}
