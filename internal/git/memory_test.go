package git_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestRememberedSettingsFollowEveryChange(t *testing.T) {
	for name, c := range map[string]struct{ before, change string }{
		"the repository's":   {"", "git config a.b new"},
		"the same length":    {"git config a.b old", `cp -p .git/config ../was; git config a.b new; touch -r ../was .git/config`},
		"the worktree's":     {"git config extensions.worktreeConfig true", "git config --worktree a.b new"},
		"a new global file":  {"", `git config --file "$HOME/.gitconfig" a.b new`},
		"a new XDG file":     {"", `mkdir -p "$HOME/.config/git"; git config --file "$HOME/.config/git/config" a.b new`},
		"a new system file":  {"", `git config --file "$GIT_CONFIG_SYSTEM" a.b new`},
		"a new include":      {"git config include.path more", "git config --file .git/more a.b new"},
		"a branch's include": {"git config --file .git/more a.b new; git config includeIf.onbranch:other.path more", "git switch -qc other"},
	} {
		t.Run(name, func(t *testing.T) {
			r, home := gittest.New(t), t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("GIT_CONFIG_SYSTEM", filepath.Join(home, "system"))
			for _, variable := range []string{"GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "XDG_CONFIG_HOME"} {
				t.Setenv(variable, "")
				if err := os.Unsetenv(variable); err != nil {
					t.Fatal(err)
				}
			}
			ctx := git.WithMemory(t.Context())
			repo, err := git.Open(ctx, r.Dir)
			if err != nil {
				t.Fatal(err)
			}
			isNew := func() bool {
				config, err := repo.Config(ctx)
				if err != nil {
					t.Fatal(err)
				}
				return config.Get("a.b") == "new"
			}
			if r.Sh(c.before); isNew() {
				t.Fatal("the setting is there before the change")
			}
			if r.Sh(c.change); !isNew() {
				t.Error("the old settings were given after the change")
			}
		})
	}
}
