package home

import (
	"context"
	"os"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/journal"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/team"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Config reads the settings as they are now.
func (h *Home) Config(ctx context.Context) (*config.Config, error) {
	// A repository that git cannot work in has no team's file. No task runs there, and the commands that mend it need the settings.
	repo, _ := h.Dir.Repo(ctx)
	return h.ConfigFor(ctx, repo, nil, "")
}

// ConfigFor is [Home.Config] with the team's file as it is in the commit that t starts from. That is the tip of
// target or, if that is "", the checkout without any task's unfinished work. t may be nil.
func (h *Home) ConfigFor(ctx context.Context, repo *git.Repo, t *record.Task, target string) (*config.Config, error) {
	if err := h.restoreIfDeleted(ctx); err != nil {
		return nil, err
	}
	rev, err := h.startOf(ctx, repo, t, target)
	if err != nil {
		return nil, err
	}
	return h.ConfigAt(ctx, repo, rev)
}

// ConfigAt is [Home.Config] with the team's file as rev has it.
func (h *Home) ConfigAt(ctx context.Context, repo *git.Repo, rev string) (*config.Config, error) {
	stored, err := store.Read(ctx, h.Store, (*store.Tx).Settings)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadWithTeam(h.Dir.Config(), stored, team.Read(ctx, repo, rev))
	if err != nil || h.Dir.Feature() == "" {
		return settings, err
	}
	// Strict mode covers the project's features, also those that were made before it.
	family, err := config.Load(statedir.Dir{Root: h.Dir.Family()}.Config(), nil)
	if err == nil && !family.Executor.AllowHost {
		settings.Executor.AllowHost = false
	}
	return settings, err
}

func (h *Home) startOf(ctx context.Context, repo *git.Repo, t *record.Task, target string) (rev string, err error) {
	if t != nil && t.Proposed.Live() && t.Proposed.BaseTip != "" {
		return string(t.Proposed.BaseTip), nil
	} else if t != nil && t.Work.Open {
		return string(t.Work.Base), nil
	}
	open, err := store.Read(ctx, h.Store, (*store.Tx).OpenTasks)
	if err != nil || repo == nil {
		return "", err
	}
	for _, other := range open {
		if other.LiesInPlace() && (target == "" || target == other.Work.Branch) {
			return string(other.Work.Base), nil
		}
		if other.Place.Isolation == task.OwnBranch && target == "" {
			if branch, err := repo.Branch(ctx); err == nil && branch == other.Place.Branch {
				return string(other.Work.Base), nil
			}
		}
	}
	if target == "" {
		return team.Head, nil
	}
	return string(git.BranchRef(target)), nil
}

// Configure saves settings for the project, each in the one place where belay keeps it.
func (h *Home) Configure(ctx context.Context, changes []config.Change) error {
	return h.Update(ctx, func(tx *store.Tx) error {
		stored, err := tx.Settings()
		if err != nil {
			return err
		}
		for _, change := range changes {
			name := string(change.Key.Name)
			if changed, err := h.save(tx, change, stored[name]); err != nil {
				return err
			} else if !changed {
				continue
			}
			shown := text.Line(transcript.NewMasker(os.Environ()).Mask(change.Key.Show(change.Value)), 200)
			if err := tx.Record(journal.SettingChanged, 0, journal.Detail{Message: name + " = " + shown}); err != nil {
				return err
			}
		}
		return nil
	})
}

// save makes one change. stored is what the store has for it. A line that the user has written into the project's file is changed there.
func (h *Home) save(tx *store.Tx, change config.Change, stored string) (changed bool, err error) {
	inFile, err := config.InFile(h.Dir.Config(), change.Key.Name)
	switch {
	case err != nil:
		return false, err
	case inFile || !change.Key.Stored:
		if err := config.Write(h.Dir.Config(), change); err != nil || stored == "" {
			return true, err
		}
		return true, tx.SetSetting(string(change.Key.Name), "")
	case stored == change.Value:
		return false, nil
	}
	return true, tx.SetSetting(string(change.Key.Name), change.Value)
}
