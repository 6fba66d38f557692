package box

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// carried are the settings that a clone takes over. No other does: it might hold a credential.
var carried = []string{
	"user.name", "user.email", "core.autocrlf", "core.eol", "core.whitespace", "commit.cleanup",
	"push.default", "push.autosetupremote", "pull.rebase", "pull.ff", "merge.conflictstyle", "remote.pushdefault",
	"filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required",
}

// describe gives a clone the project's settings, ignore rules and hooks, and a stand-in for each remote.
func (b *Box) describe(ctx context.Context, c *wire.Repo, load Load, config git.Config) (err error) {
	for _, setting := range config {
		upstream := strings.HasPrefix(setting.Key, "branch.") && (strings.HasSuffix(setting.Key, ".merge") ||
			strings.HasSuffix(setting.Key, ".remote") && config.URLs(setting.Value) != nil)
		if upstream || slices.Contains(carried, setting.Key) {
			c.Config = append(c.Config, setting)
		}
	}
	// A large file that the project lacks too stays a pointer.
	c.Config = append(c.Config, git.Setting{Key: "lfs.skipdownloaderrors", Value: "true"}, git.Setting{Key: "gc.auto", Value: "0"})
	excludes, err := scan.Excludes(load.Checkout, config)
	packages, treeErr := installed(ctx, load)
	c.Exclude = excludes + packages + text.Raw(load.Exclude)
	var shallowErr error
	c.Shallow, shallowErr = load.From.Shallow()
	return errors.Join(err, treeErr, shallowErr, b.standIns(c, config), b.hooks(ctx, c, load.Checkout, config))
}

// installed has ignore rules for what a set-up installs, which never needs to
// come out. Where the base tracks a directory of that name, a new file in it may be work.
func installed(ctx context.Context, load Load) (lines text.Raw, err error) {
	names := []string{"node_modules", ".venv"}
	files, err := load.From.Tree(ctx, load.Base)
	for file := range files {
		names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains("/"+string(file), "/"+name+"/") })
	}
	for _, name := range names {
		lines += text.Raw(name + "/\n")
	}
	return lines, err
}

// standIns lets git fetch and git pull work inside, on what the project knows of its remotes.
func (b *Box) standIns(c *wire.Repo, config git.Config) error {
	for i, remote := range config.Subsections("remote") {
		if config.URLs(remote) == nil || strings.Contains(remote, ":") {
			continue
		}
		var refs []git.Tip
		for _, tip := range c.Refs {
			if ref := config.Tracked(remote, tip.Ref); ref != "" {
				refs = append(refs, git.Tip{Ref: ref, OID: tip.OID})
			}
		}
		name, key := "remote-"+strconv.Itoa(i)+".git", "remote."+remote
		if err := git.StandIn(c.Store.In(b.Inbound(), name), c.Store.In(wire.Inbound, "objects"), c.SHA256, refs); err != nil {
			return err
		}
		c.Config = append(c.Config, git.Setting{Key: key + ".url", Value: c.Store.In(wire.Inbound, name)})
		for _, spec := range config.All(key + ".fetch") {
			c.Config = append(c.Config, git.Setting{Key: key + ".fetch", Value: spec})
		}
	}
	return nil
}

func copyOnce(from, to string, perm fs.FileMode) error {
	if _, err := os.Lstat(to); err == nil {
		return nil
	}
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	return errors.Join(writeWhole(to, in, perm, func() error { return nil }), in.Close())
}
