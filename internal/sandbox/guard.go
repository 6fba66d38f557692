package sandbox

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// maxNamed bounds the paths that a refusal lists.
const maxNamed = 12

var (
	// programKey matches the settings whose commands belay's git runs on the host, even with hooks off.
	programKey = text.Pattern(`^(filter\..+\.(clean|smudge|process)|merge\..+\.driver|core\.sshcommand|credential\.(.+\.)?helper|gpg\.(.+\.)?program)$`)
	shellWord  = text.Pattern(`[^\s"'!;&|<>()=]+`)
)

// guard refuses changes to files that control belay or git on the host, in the worktree or after a merge.
// Such a file is allowed if it is the same as in the worktree's head, in the target or in the target's remote.
func (m *Mirror) guard(ctx context.Context, want salvage.Manifest, head, target git.OID) error {
	config, included, err := m.settings(ctx)
	if err != nil {
		return err
	}
	upstream, err := m.Worktree.Upstream(ctx, m.Targets[0])
	if err != nil {
		return err
	}
	trusted := append(m.trusted(config), included...)
	controlsHost := func(path text.Raw) bool {
		lower := strings.ToLower(strings.TrimSuffix(string(path), "/"))
		// A file or a link in place of a directory changes all that is below it.
		return slices.ContainsFunc(trusted, func(own string) bool { return strings.HasPrefix(strings.ToLower(own)+"/", lower+"/") }) ||
			slices.ContainsFunc(strings.Split(lower, "/"), func(name string) bool { return name == scan.StateDir || name == ".lfsconfig" })
	}
	var found []text.Raw
	for i, commit := range []git.OID{head, target, upstream.OID, m.Remote()} {
		if i > 0 && (commit == "" || len(found) == 0) {
			continue
		}
		deltas, err := m.Worktree.Deltas(ctx, commit, want.Head)
		if err != nil {
			return err
		}
		var still []text.Raw
		for _, delta := range deltas {
			if i == 0 && controlsHost(delta.Path) || slices.Contains(found, delta.Path) {
				still = append(still, delta.Path)
			}
		}
		found = still
	}
	found = append(found, slices.DeleteFunc(want.Paths(), func(path text.Raw) bool { return !controlsHost(path) })...)
	if len(found) == 0 {
		return nil
	}
	var names []string
	for _, path := range found[:min(len(found), maxNamed)] {
		names = append(names, text.Path(string(path)))
	}
	if len(found) > maxNamed {
		names = append(names, "and more")
	}
	return fmt.Errorf("a sandbox may not change %s; undo that", strings.Join(names, ", "))
}

// settings returns the git config that may apply on the host, in the worktree or in the checkout,
// and the paths in either tree that git reads it from, symlinks included.
func (m *Mirror) settings(ctx context.Context) (all git.Config, paths []string, err error) {
	checkout := m.clone.Checkout
	tops := []string{string(m.Worktree.Top), string(checkout.Top)}
	// A feature's work ends up in the main working tree.
	if top, ok := strings.CutSuffix(string(checkout.CommonDir), "/.git"); ok {
		tops = append(tops, top)
	}
	for _, repo := range []*git.Repo{m.Worktree, checkout} {
		config, files, err := repo.PossibleConfig(ctx)
		if err != nil {
			return nil, nil, err
		}
		all = append(all, config...)
		for _, file := range files {
			turns, end := git.Trail(file)
			for _, step := range append(turns, end) {
				for _, top := range tops {
					if name, inside := strings.CutPrefix(step, top+"/"); inside {
						paths = append(paths, name)
					}
				}
			}
		}
	}
	return all, paths, nil
}

// trusted lists, from the top of the checkout, the paths that decide what the
// next sandbox may see and reach, and those that the host may run.
func (m *Mirror) trusted(config git.Config) []string {
	prefix, top := string(m.Terms.Prefix), string(m.clone.Checkout.Top)+"/"
	paths := []string{".worktreeinclude", path.Join(prefix, ".npmrc")}
	for _, reviewer := range m.Reviewers {
		paths = append(paths, m.named(prefix, reviewer)...)
	}
	for _, setting := range config {
		if programKey().MatchString(setting.Key) {
			paths = append(paths, m.named("", setting.Value)...)
		}
	}
	var mounted []string
	for _, line := range m.Commands {
		programs, _ := programsOf(line)
		mounted = append(mounted, programs...)
	}
	for _, mount := range m.clone.Policy.Mounts {
		mounted = append(mounted, mount.Source)
	}
	for _, source := range mounted {
		if name, inside := strings.CutPrefix(path.Clean(source), top); inside {
			paths = append(paths, name)
		}
	}
	return paths
}

// named lists the files that a command line may refer to when it runs in dir. A path also
// counts when it follows the checkout's own path, or a command that prints that path.
func (m *Mirror) named(dir, line string) (paths []string) {
	checkout := m.clone.Checkout
	for _, word := range shellWord().FindAllString(strings.ReplaceAll(line, string(checkout.Top), ""), -1) {
		name := path.Join(dir, word)
		if path.IsAbs(word) {
			name = path.Clean(word[1:])
		}
		if info, err := os.Stat(checkout.Path(text.Raw(name))); strings.ContainsAny(word, "./") || err == nil && !info.IsDir() {
			paths = append(paths, name)
		}
	}
	return paths
}
