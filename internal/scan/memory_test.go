package scan_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/suite"
	"github.com/belay-run/belay/internal/text"
)

func TestMain(m *testing.M) { gittest.Main(m) }

const untidy = `mkdir -p d/e build notes; for f in a d/b d/e/c; do echo one >$f; done; printf '*.log\nbuild/\n' >.gitignore
	git init -q lib; git -C lib commit -q --allow-empty -m lib; git add . 2>&1; git commit -qm first
	for f in u d/u x.log d/e/y.log build/out notes/n; do echo one >$f; done`

// The names sort on both sides of a directory's, and some are ignored.
var paths = []string{"a", "u", "d", "d.txt", "d0", "d/b", "d/u", "d/e", "d/e/c", "d/e/y.log", "x.log", "build", "build/out", "notes/n", "notes/m", "lib/f"}

// throughALink is the change that a monitor misses.
const throughALink = `ln -f $p ../link; echo $n >../link; rm ../link`

// changes are shell, in which $p is one of paths and $n a number of fixed length.
var changes = []string{
	`mkdir -p $(dirname $p); echo $n >$p`,
	`mkdir -p $(dirname $p); echo $n >$p`,
	// The file and its directory keep their size and their times.
	`touch -r $p ../file; touch -r $(dirname $p) ../dir; echo $n >../new; mv ../new $p; touch -r ../file $p; touch -r ../dir $(dirname $p)`,
	`touch -r $(dirname $p) ../dir; echo $n >$p.new; touch -r ../dir $(dirname $p)`,
	`touch -r $(dirname $p) ../dir; rm -rf $p; touch -r ../dir $(dirname $p)`,
	`touch -r $p ../file; echo $n >$p; touch -r ../file $p`,
	// Times as a clock leaves them that has been set back, or was ahead.
	`echo $n >$p; touch -t 200101010000 $p $(dirname $p)`,
	`echo $n >$p; touch -t 203701010000 $p $(dirname $p)`,
	throughALink,
	`git switch -qc b$n`, `git symbolic-ref HEAD refs/heads/unborn$n`, `git update-ref --no-deref HEAD HEAD`, `git reset -q --soft HEAD~`, `git stash clear`, `git config core.filemode false`,
	`rm -rf $p`, `rm -rf $p; ln -s a $p`, `rm -rf $p; mkdir $p`, `chmod +x $p`, `mv $p notes/m`, `mkfifo $p.pipe`,
	`git add $p`, `git add -f $p`, `git rm -qr --cached $p`, `git commit -qam work`, `git add -A; git commit -qm all`, `git reset -q HEAD~`, `git stash -qu`,
	`git add -N $p`, `git update-index --assume-unchanged $p`, `git read-tree HEAD`, `git update-index --index-version 4`,
	`git update-index --assume-unchanged $p; git update-index --split-index; echo $n >$p; for f in 1 2 3; do echo $n >s$f; done; git -c index.threads=2 add s?`,
	`echo /$p >>.gitignore`, `echo '!*.log' >d/.gitignore`, `echo u >d/.gitignore; echo .gitignore >>d/.gitignore`, `rm d/.gitignore`,
	`touch -r .gitignore ../file; printf '*.txt\nnotes/\n' >.gitignore; touch -r ../file .gitignore`,
	`echo /$p >.git/info/exclude`, `git init -q notes`, `rm -rf notes/.git`, `true`,
}

// flatten lists ignored directories file by file. Git names one as a whole or not, as it happens to have tracked files.
func flatten(t *testing.T, state *scan.State) (files scan.Ignored) {
	for _, name := range state.Ignored {
		err := filepath.WalkDir(state.Repo.Path(name), func(path string, entry os.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && entry.Type() != os.ModeNamedPipe {
				files = append(files, text.Raw(path))
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return scan.NewIgnored(files)
}

func TestAScanFromMemoryIsTheFullScan(t *testing.T) {
	for seed := range uint64(suite.Pick(6, 48)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			// There is one clock, so the seeds that set it run alone.
			setsClock := seed%3 == 2
			if setsClock {
				defer scan.ClockSetBack.Store(0)
			} else {
				t.Parallel()
			}
			r, random := gittest.New(t), rand.New(rand.NewPCG(seed, 0))
			r.Sh("mkdir -p .git/info; " + untidy)
			// Only a tree without a submodule is monitored.
			if seed%2 == 1 {
				r.Sh("git rm -q --cached lib; rm -rf lib; git commit -qm alone")
			}
			remembering := scan.WithMemory(t.Context())
			repo, err := git.Open(remembering, r.Dir)
			if err != nil {
				t.Fatal(err)
			}
			var story []string
			for n := range 30 {
				change := fmt.Sprintf("p=%s n=%03d; %s", paths[random.IntN(len(paths))], n, changes[random.IntN(len(changes))])
				if setsClock {
					back := []time.Duration{0, 0, 40 * time.Millisecond, time.Hour}[random.IntN(4)]
					scan.ClockSetBack.Store(int64(back))
					story = append(story, fmt.Sprint("# The clock is behind by ", back))
				}
				story = append(story, change)
				r.Sh("(" + change + ") 2>&1 || true")
				// Otherwise the scan comes in the same tick as the change.
				if random.IntN(2) == 0 {
					time.Sleep(35 * time.Millisecond)
				}
				read := scan.First
				if strings.HasSuffix(change, throughALink) || random.IntN(4) == 0 {
					read = scan.Read
				}
				got, gotErr := read(remembering, repo, nil)
				if gotErr == nil {
					// This one ends a task, so the next may repeat it.
					_, gotErr = scan.Read(remembering, repo, nil)
				}
				want, wantErr := scan.Read(t.Context(), repo, nil)
				if gotErr != nil && wantErr != nil {
					return // Git refuses a symlink in the place of a submodule.
				} else if gotErr != nil || wantErr != nil {
					t.Fatal(gotErr, wantErr)
				}
				got.Ignored, want.Ignored = flatten(t, got), flatten(t, want)
				if got.Version() != want.Version() || got.Branch != want.Branch || !reflect.DeepEqual(got.Stashes, want.Stashes) ||
					!reflect.DeepEqual(got.Ignored, want.Ignored) || !reflect.DeepEqual(got.Flagged, want.Flagged) {
					t.Fatalf("after\n%s\nthe scan is\n%+v\nwant\n%+v", strings.Join(story, "\n"), got, want)
				}
				for _, entry := range got.Entries {
					if entry.File.Kind == scan.Regular && entry.File.Hash != hashOf(t, repo.Path(entry.Path)) {
						t.Fatalf("after\n%s\nthe hash of %s is an old one", strings.Join(story, "\n"), entry.Path)
					}
				}
			}
		})
	}
}

func hashOf(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", sha256.Sum256(content))[:32]
}

func TestGitLooksForUntrackedFilesOnlyWhenThereMayBeNewOnes(t *testing.T) {
	r, trace := gittest.New(t), filepath.Join(t.TempDir(), "trace")
	r.Sh(untidy)
	t.Setenv("GIT_TRACE2", trace)
	ctx := scan.WithMemory(t.Context())
	repo, err := git.Open(ctx, r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct{ change, want string }{
		{"sleep 2.1", "all"}, {"true", "no"}, {"echo two >a; echo two >u; rm d/u", "no"}, {"echo new >d/new; git add d/new; git commit -qam new", "no"},
		{"echo more >build/more", "no"}, {"echo new >d/e/new", "all"}, {"true", "no"}, {"echo u >>.gitignore", "all"},
	} {
		r.Sh(step.change + "; rm -f " + trace)
		if _, err := scan.Read(ctx, repo, nil); err != nil {
			t.Fatal(err)
		}
		if got := r.Sh("grep ' start .*--show-stash' " + trace + " | grep -o 'untracked-files=[a-z]*'"); got != "untracked-files="+step.want {
			t.Errorf("after %s, git was asked for %q, want %s", step.change, got, step.want)
		}
	}
}

func TestAnEditThatLeavesALargeFileItsSizeAndTimeMakesANewVersion(t *testing.T) {
	r := gittest.New(t)
	r.Sh("head -c 9000000 /dev/zero >large")
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	var versions []string
	for _, change := range []string{"true", "true", "touch -r large .git/was; echo x | dd of=large conv=notrunc 2>&1; touch -r .git/was large"} {
		r.Sh(change)
		state, err := scan.Read(t.Context(), repo, nil)
		if err != nil {
			t.Fatal(err)
		}
		versions = append(versions, state.Version())
	}
	if versions[0] != versions[1] || versions[1] == versions[2] {
		t.Errorf("the versions are %q; want only the last to differ", versions)
	}
}
