package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) vaultCommand() *cobra.Command {
	list := command("list", "List the vaults of all your repositories", cobra.NoArgs)
	list.Aliases, list.RunE = []string{"ls"}, a.listVaults
	var from string
	var replaced bool
	restore := command("restore DIR", "Rebuild a repository as it was last saved, with its tasks and settings", cobra.ExactArgs(1))
	restore.Long = "Rebuild a repository as it was last saved, with its tasks and settings. DIR is where it was, or a new directory.\n" +
		"Files that are still in DIR stay as they are."
	restore.RunE = func(cmd *cobra.Command, args []string) error {
		return a.restoreVault(cmd.Context(), args[0], from, replaced)
	}
	restore.Flags().StringVar(&from, "from", "", "the vault, or the `PATH` that its repository had, if that is not DIR")
	restore.Flags().BoolVar(&replaced, "replaced", false, "rebuild the repository that was there before its .git was replaced")
	prune := command("prune", "Drop what is past vault.max_age and vault.max_size, in every vault", cobra.NoArgs)
	prune.RunE = a.pruneVaults
	return group("vault", "Look after the copies that belay keeps outside your repositories", list, restore, prune)
}

func weight(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (a *invocation) listVaults(*cobra.Command, []string) error {
	vaults, err := a.history().Vaults()
	// One damaged vault must not hide the others.
	return cmp.Or(show(a, vaults, func() {
		rows := [][]string{header("REPOSITORY", "SAVED", "WEIGHT", "VAULT")}
		for _, v := range vaults {
			repository, saved := text.Path(v.Repository), "-"
			if v.Gone {
				repository += warn(" (gone)")
			}
			if !v.Saved.IsZero() {
				saved = humanize.Time(v.Saved)
			}
			rows = append(rows, []string{repository, saved, weight(v.Bytes), text.Path(v.Path)})
		}
		a.list(rows, "belay has saved no repository yet.")
	}), err)
}

func (a *invocation) restoreVault(ctx context.Context, dir, from string, replaced bool) error {
	restored, err := a.history().Restore(ctx, dir, from, replaced)
	return showResult(a, restored, err, func() {
		a.out.line("Restored %s as it was saved at %s", strong(text.Path(restored.Path)), restored.Saved.Local().Format(time.DateTime))
		if restored.From != restored.Path {
			a.out.line("  from the vault of %s", text.Path(restored.From))
		}
		for _, root := range restored.Projects {
			a.out.line("  with the tasks and settings of %s", text.Path(root))
		}
		if len(restored.Unsaved) > 0 {
			a.out.warnings("belay has no copy of " + text.Names(restored.Unsaved) + ", which the vault leaves out")
		}
		if restored.Older {
			a.out.warnings("that repository had replaced another; for the older one, restore to a new directory with --replaced")
		}
		if restored.Trash != "" {
			a.out.line("The broken .git is kept for 30 days in %s", text.Path(restored.Trash))
		}
		a.out.line("Caches and build output were not saved, and need to be made again.")
	})
}

func (a *invocation) pruneVaults(cmd *cobra.Command, _ []string) error {
	all, err := a.history().Prune(cmd.Context())
	if all == nil {
		return err
	}
	return cmp.Or(show(a, all, func() {
		rows := [][]string{header("VAULT", "DROPPED", "WAS", "IS")}
		for _, pruned := range all {
			dropped := text.Count(pruned.Refs, "ref")
			if pruned.Removed {
				dropped = "all, since its repository has long been gone"
			}
			rows = append(rows, []string{text.Path(pruned.Vault), dropped, weight(pruned.Before), weight(pruned.After)})
		}
		a.list(rows, "belay has saved no repository yet.")
	}), err)
}
