package setup

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testcmd"
)

// Offers are the settings that would guard a project's runs better, and that only the user should switch on. Any may be "".
type Offers struct {
	// Check is the project's test command.
	Check string `json:"check"`
	// Reviewer is an installed agent other than the one that codes.
	Reviewer agent.Provider `json:"reviewer"`
	// TeamFile is where the settings could be shared, if the repository has no such file yet.
	TeamFile string `json:"team_file"`
}

func findOffers(ctx context.Context, repo *git.Repo, root string, settings *config.Config) (offers Offers, err error) {
	for _, kind := range slices.Backward(providers.Installed()) {
		if !settings.Review.Enabled && kind.Name != settings.Coder().Provider && !kind.Name.CodesOnly() {
			offers.Reviewer = kind.Name
		}
	}
	teamFile := repo.Path(config.TeamFileName)
	if _, err := os.Lstat(teamFile); err != nil && settings.Team.Names == nil {
		offers.TeamFile = teamFile
	}
	if settings.Check == "" && !settings.Team.Withholds(config.CheckCommand) {
		offers.Check, err = findTests(ctx, repo, root)
	}
	return offers, err
}

func findTests(ctx context.Context, repo *git.Repo, root string) (string, error) {
	prefix, err := repo.Prefix(root)
	if err != nil {
		return "", err
	}
	paths, err := repo.Files(ctx)
	if err != nil {
		return "", err
	}
	project := testcmd.Project{Read: func(name string) (string, error) {
		data, _ := scan.ReadFile(filepath.Join(root, name), testcmd.MaxFile) // A file that cannot be read names no tests.
		return string(data), nil
	}}
	for _, path := range paths {
		if name, inside := strings.CutPrefix(string(path), prefix); inside {
			project.Names = append(project.Names, name)
		}
	}
	return project.Find()
}
