package trial_test

import (
	"os"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/trial"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func TestACopyHasTheVariantAndLeavesTheWorkspaceAlone(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`printf '%s\n' .env .venv node_modules lib target >.gitignore; echo new >test; echo new >added; git add .; git commit -qm one
		mkdir -p .venv/dist node_modules/left lib target
		for file in .env .venv/dist/path node_modules/left/index lib/users lib/tasks target/program notes; do echo real >$file; done`)
	const all = "git status --porcelain --ignored; cat test .env .venv/dist/path; ls node_modules"
	before := r.Sh(all)
	spec := trial.Spec{Without: scan.Ignored{"lib/tasks"}, Variant: git.Variant{
		Commit: git.OID(r.Git("rev-parse", "HEAD")), Contents: map[text.Raw]text.Raw{"test": "old\n"},
		Edits: []git.Edit{{Path: "added"}, {Path: "test", Object: git.Object{Mode: git.ModeFile}}},
	}}
	var dir string
	err := trial.Run(t.Context(), r.Dir, spec, func(c trial.Copy) error {
		dir = c.Dir
		got := gittest.At(t, dir).Sh(`git status --porcelain; echo * lib/* $(cat test .env .venv/dist/path node_modules/left/index)
			echo copy | tee test .env >.venv/dist/path; rm -rf node_modules/*`)
		if want := "lib node_modules notes test lib/users old real real real"; got != want {
			t.Errorf("the copy has %q, want %q", got, want)
		}
		if got, want := c.Redirect("cd "+r.Dir+" && "+r.Dir+"x/a"), "cd "+dir+" && "+r.Dir+"x/a"; got != want {
			t.Errorf("the check became %q, want %q", got, want)
		}
		return nil
	})
	if _, statErr := os.Stat(dir); err != nil || statErr == nil {
		t.Errorf("the trial ended with %v, and its copy with %v", err, statErr)
	}
	if after := r.Sh(all); after != before {
		t.Errorf("the workspace went from\n%s\nto\n%s", before, after)
	}
}
