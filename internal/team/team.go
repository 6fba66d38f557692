// Package team reads a repository's belay.yaml from a commit, and keeps which of its settings the user has trusted.
package team

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/userdir"
)

// Head is the revision that is checked out.
const Head = "HEAD"

// Read returns the file as rev has it. There is none without a repository or a revision.
func Read(ctx context.Context, repo *git.Repo, rev string) (file config.TeamFile) {
	if repo == nil || rev == "" {
		return file
	}
	if rev != Head {
		file.Rev = rev
	}
	names := []string{config.TeamFileName, "belay.yml", "Belay.yaml", "BELAY.yaml", "belay.YAML"}
	found, err := repo.ReadFiles(ctx, rev, names, config.MaxExport)
	if err != nil {
		file.Err = fault.Usage.Errorf("%s cannot be read: %w", config.TeamFileName, err)
	} else if content, ok := found[config.TeamFileName]; ok {
		file.Data = []byte(content)
		file.Trusted, file.Err = trusted(repo)
	} else {
		for name := range found {
			file.Err = fault.Usage.Errorf("belay does not read %s; rename it with: git mv %[1]s %s", name, config.TeamFileName)
		}
	}
	return file
}

// listOf names the file with a repository's trusted digests. It lies outside the repository, where the fence keeps agents out.
func listOf(repo *git.Repo) (string, error) {
	return userdir.Path("trust", userdir.NameFor(string(repo.CommonDir)))
}

func trusted(repo *git.Repo) ([]string, error) {
	path, err := listOf(repo)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(data)), err
}

// Trust lets exactly these values count in a repository, whichever commit has them.
func Trust(repo *git.Repo, values []config.Value) error {
	digests, err := trusted(repo)
	if err != nil {
		return err
	}
	for _, value := range values {
		digests = append(digests, value.Digest())
	}
	path, err := listOf(repo)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	slices.Sort(digests)
	return renameio.WriteFile(path, []byte(strings.Join(slices.Compact(digests), "\n")+"\n"), 0o600)
}

// Forget takes back all that was trusted in a repository.
func Forget(repo *git.Repo) error {
	path, err := listOf(repo)
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}
