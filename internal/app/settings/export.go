package settings

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/app"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/team"
	"github.com/belay-run/belay/internal/text"
)

// sandboxText is "" for a project without a sandbox.yaml.
func (h Handler) sandboxText() (string, error) {
	data, err := os.ReadFile(h.Home.Dir.Sandbox())
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	content, err := text.Decode(data)
	return strings.TrimRight(content, "\n") + "\n", err
}

// Export returns the settings in force, without any credential.
func (h Handler) Export(ctx context.Context) (config.Export, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return config.Export{}, err
	}
	if _, err := policy.Load(h.Home.Dir.Sandbox()); err != nil {
		return config.Export{}, err
	}
	sandbox, err := h.sandboxText()
	return settings.Export(cmp.Or(sandbox, settings.Team.Sandbox)), err
}

// ExportTo writes an export to path. A team's file gets only what can be shared, and its author trusts that.
func (h Handler) ExportTo(ctx context.Context, path string) (config.Export, error) {
	export, err := h.Export(ctx)
	if err != nil {
		return export, err
	} else if filepath.Base(path) != config.TeamFileName {
		return export, h.writeExport(path, export)
	}
	settings, err := h.ConfigForChange(ctx)
	if err == nil {
		// What is not trusted yet would be left out.
		err = settings.Team.Ready()
	}
	repo, repoErr := h.Home.Dir.Checkout(ctx)
	if err = cmp.Or(err, repoErr); err != nil {
		return export, err
	}
	export = export.ForTeam()
	if err := h.writeExport(path, export); err != nil {
		return export, err
	}
	return export, team.Trust(repo, export.Values)
}

// writeExport overwrites nothing but an earlier export.
func (h Handler) writeExport(path string, export config.Export) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		own, err := os.Stat(h.Home.Dir.Config())
		replaceable := (err != nil || !os.SameFile(info, own)) && info.Size() <= config.MaxExport
		if replaceable && info.Size() > 0 {
			data, err := os.ReadFile(path)
			replaceable = err == nil && config.IsExport(data)
		}
		if !replaceable && filepath.Base(path) == config.TeamFileName {
			return fault.Usage.Errorf("%s exists and is not an earlier export; edit it, or remove it first", text.Path(path))
		} else if !replaceable {
			return fault.Usage.Errorf("%s exists and is not an earlier export; give another name, or redirect stdout: belay config export >FILE", text.Path(path))
		}
	}
	if err := os.WriteFile(path, []byte(export.File()), 0o600); err != nil {
		return fault.Usage.Errorf("%w", err)
	}
	return nil
}

// Difference is one setting that an import changes.
type Difference struct {
	Key config.Name `json:"key"`
	// From is masked. To is whole, so that no part of a command is hidden from its reader.
	From string `json:"from"`
	To   string `json:"to"`
	// Caution says why a person should read To, or is "".
	Caution string `json:"caution"`
}

// Import applies all of in, or none. Settings that it does not name stay.
func (h Handler) Import(ctx context.Context, in config.Import, dryRun bool) ([]Difference, error) {
	settings, err := h.Home.Config(ctx)
	if err != nil {
		return nil, err
	}
	masker, differences := settings.Masker(), []Difference{}
	var changes []config.Change
	for _, change := range in.Changes {
		now := settings.Get(change.Key.Name)
		own := now.Source.IsProjects()
		if now.Value != change.Value && (change.Value != "" || own) {
			changes = append(changes, change)
			differences = append(differences, Difference{now.Key, masker.Mask(now.Value), change.Value, now.Key.Caution()})
		}
	}
	sandbox, err := h.sandboxText()
	if in.Sandbox == sandbox {
		in.Sandbox = ""
	}
	if err == nil && in.Sandbox != "" {
		differences = append(differences, Difference{config.Sandbox, masker.Mask(sandbox), in.Sandbox, config.Sandbox.Caution()})
		_, err = policy.Parse("its "+string(config.Sandbox), in.Sandbox)
	}
	if err != nil || dryRun {
		return differences, err
	}
	if err := app.MayChange(h.Home.Dir); err != nil {
		return nil, err
	}
	return differences, restoring([]string{h.Home.Dir.Config(), h.Home.Dir.Sandbox()}, func() error {
		if in.Sandbox != "" {
			if err := renameio.WriteFile(h.Home.Dir.Sandbox(), []byte(in.Sandbox), 0o600); err != nil {
				return err
			}
		}
		return h.Home.Configure(ctx, changes)
	})
}

// restoring puts the files at paths back as they were if change fails.
func restoring(paths []string, change func() error) error {
	before := map[string][]byte{}
	for _, path := range paths {
		if data, err := os.ReadFile(path); err == nil {
			before[path] = data
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := change()
	if err == nil {
		return nil
	}
	for _, path := range paths {
		if data, existed := before[path]; existed {
			err = errors.Join(err, renameio.WriteFile(path, data, 0o600))
		} else {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}
