package deinit

import (
	"context"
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
	"github.com/belay-run/belay/internal/text"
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

// addBundles exports the work to path, and lists the new bundles after the earlier ones. It returns them all, also after a failure.
func (s *inventory) addBundles(ctx context.Context, earlier []bundle.Written, path string) ([]bundle.Written, error) {
	written, err := s.export(ctx, path)
	all := append(slices.Clone(earlier), written...)
	if err != nil {
		return all, fmt.Errorf("write %s: %w; the work is still in the project", text.Path(path), err)
	}
	if len(all) == 0 {
		return all, nil
	}
	data, err := json.Marshal(all)
	if err != nil {
		return all, err
	}
	return all, renameio.WriteFile(bundleList(s.dir), data, 0o600)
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
