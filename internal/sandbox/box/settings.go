package box

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// copiedSettings are the only git settings that a clone gets, since any other might hold a credential.
var copiedSettings = []string{
	"user.name", "user.email", "core.autocrlf", "core.eol", "core.whitespace", "commit.cleanup",
	"push.default", "push.autosetupremote", "pull.rebase", "pull.ff", "merge.conflictstyle", "remote.pushdefault",
	"filter.lfs.clean", "filter.lfs.smudge", "filter.lfs.process", "filter.lfs.required",
}

// describe gives a clone the project's settings, ignore rules and hooks, and a stand-in for each remote.
func (b *Box) describe(ctx context.Context, c *wire.Repo, load Load, config git.Config) error {
	for _, setting := range config {
		upstream := strings.HasPrefix(setting.Key, "branch.") && (strings.HasSuffix(setting.Key, ".merge") ||
			strings.HasSuffix(setting.Key, ".remote") && config.URLs(setting.Value) != nil)
		if upstream || slices.Contains(copiedSettings, setting.Key) {
			c.Config = append(c.Config, setting)
		}
	}
	// An LFS object that the project lacks too stays a pointer.
	c.Config = append(c.Config, git.Setting{Key: "lfs.skipdownloaderrors", Value: "true"}, git.Setting{Key: "gc.auto", Value: "0"})
	excludes, err := scan.Excludes(load.Checkout, config)
	if err != nil {
		return err
	}
	packages, err := packageExcludes(ctx, load)
	if err != nil {
		return err
	}
	c.Exclude = excludes + packages + text.Raw(load.Exclude)
	if c.Shallow, err = load.From.Shallow(); err != nil {
		return err
	}
	if err := b.standIns(c, config); err != nil {
		return err
	}
	return b.copyHooks(ctx, c, load.Checkout, config)
}

// packageExcludes returns ignore rules for the directories that a set-up installs into, which never need to be imported.
// It leaves out a directory that the base tracks, since a new file there may be work.
func packageExcludes(ctx context.Context, load Load) (lines text.Raw, err error) {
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
