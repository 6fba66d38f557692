package deinit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/bundle"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/statedir"
)

// A deinit that is cut off may have removed work which only its bundle has now. So it lists its bundles in a file
// before it removes anything, and the next deinit tells of them too.

func bundleList(dir statedir.Dir) string { return dir.Path("bundles.json") }

// earlierBundles returns the bundles of the deinits that were cut off.
func earlierBundles(dir statedir.Dir) ([]bundle.Written, error) {
	written := []bundle.Written{}
	data, err := os.ReadFile(bundleList(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return written, nil
	} else if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &written)
	return written, err
}

func listBundles(dir statedir.Dir, written []bundle.Written) error {
	if len(written) == 0 {
		return nil
	}
	data, err := json.Marshal(written)
	if err != nil {
		return err
	}
	return renameio.WriteFile(bundleList(dir), data, 0o600)
}

// besideEarlier returns another name for a bundle if an earlier one has this one, so that the same command can be given again.
func besideEarlier(name string, earlier []bundle.Written) string {
	isNamed := func(w bundle.Written) bool {
		return filepath.Base(w.Path) == filepath.Base(name) && git.SameDir(filepath.Dir(w.Path), filepath.Dir(name))
	}
	if slices.ContainsFunc(earlier, isNamed) {
		return fmt.Sprintf("%s.%d", name, len(earlier)+1)
	}
	return name
}
