package git_test

import (
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

func TestFlagsAreFoundInEveryKindOfIndex(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		for kind, convert := range map[string]string{
			"plain":                       "true",
			"version 4":                   "git update-index --index-version 4",
			"split, with an offset table": "git update-index --split-index; touch s1 s2 s3; git -c index.threads=2 -c splitIndex.maxPercentChange=100 add s?; grep -q IEOT .git/index",
			"split":                       "git update-index --split-index",
		} {
			for flag, want := range map[string]git.Flags{
				"--no-assume-unchanged": {},
				"--assume-unchanged":    {AssumeUnchanged: true},
				"--skip-worktree":       {SkipWorktree: true},
			} {
				t.Run(format+" "+kind+" "+flag, func(t *testing.T) {
					r := gittest.New(t, "--object-format="+format)
					// The names have every length that the padding can meet.
					r.Sh("touch a bb ccc dddd eeeee ffffff ggggggg hhhhhhhh last; git add .; git update-index " + flag + " last; " + convert)
					repo, err := git.Open(t.Context(), r.Dir)
					if err != nil {
						t.Fatal(err)
					}
					flagged, err := repo.Flagged(t.Context(), false)
					if err != nil || flagged["last"] != want || len(flagged) > 1 {
						t.Errorf("got %v, %v; want last to have %v", flagged, err, want)
					}
				})
			}
		}
	}
}
