// Package fencetest gives tests a directory that the fence protects. It protects no temporary one.
package fencetest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/salvage"
)

// Dir makes such a directory, and removes it when the test ends. The test must not run a fenced process with the real HOME.
func Dir(t *testing.T) string {
	t.Helper()
	if err := proc.TryFence(t.Context()); err != nil {
		t.Skip("there is no fence:", err)
	}
	cache, _ := os.UserCacheDir()
	// A place outside the home directory comes first, since agent CLIs read the settings in the directories above their own.
	for _, parent := range []string{"/var/cache", cache} {
		parent, err := filepath.EvalSymlinks(parent)
		under := func(temporary string) bool { return strings.HasPrefix(parent+"/", filepath.Clean(temporary)+"/") }
		if err != nil || !filepath.IsAbs(parent) || slices.ContainsFunc([]string{os.TempDir(), "/tmp", "/var/tmp", "/private"}, under) {
			continue
		}
		if dir, err := os.MkdirTemp(parent, ".belay-test-"); err == nil {
			t.Cleanup(func() {
				if err := salvage.RemoveAll(dir); err != nil {
					t.Error(err)
				}
			})
			return dir
		}
	}
	t.Skip("no cache directory can be written and lies outside the temporary directories")
	return ""
}
