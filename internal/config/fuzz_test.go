package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/fault"
)

// FuzzFile checks that a file is refused by name, or else that a setting written into it comes back, and no other changes.
func FuzzFile(f *testing.F) {
	f.Add("# mine\nsalvage:\n  on_exit: recover # why\n  push: true\nworkspace.setup: |\n  make\n", "echo 'a: b' # c")
	f.Add("---\n{\"workspace\": {\"root\": \"/w\"}}\n", "one\ntwo")
	f.Add("workspace.root: \"a\\tb\"\n", "a\n\tb")
	path := filepath.Join(f.TempDir(), "config.yaml")
	f.Setenv("HOME", f.TempDir())
	f.Setenv("XDG_CONFIG_HOME", f.TempDir())
	f.Fuzz(func(t *testing.T, content, value string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		before, err := Load(path, nil)
		if err != nil {
			if fault.KindOf(err) != fault.Usage || !strings.HasPrefix(err.Error(), path) {
				t.Fatalf("the error does not blame the file: %v", err)
			}
			return
		}
		const name = "workspace.setup"
		changes, err := Parse(map[Name]string{name: value})
		if err != nil {
			return
		}
		want := before.Values()
		if Write(path, changes[0]) == nil {
			want[slices.Index(want, before.Get(name))].Value = changes[0].Value
		}
		written, _ := os.ReadFile(path) // Load reports a failure.
		after, err := Load(path, nil)
		if err != nil {
			t.Fatalf("%q became %q: %v", content, written, err)
		}
		for i, got := range after.Values() {
			if got.Value != want[i].Value {
				t.Errorf("%q became %q, where %s is %q; want %q", content, written, got.Key, got.Value, want[i].Value)
			}
		}
	})
}
