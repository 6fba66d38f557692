package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/worktree"
)

// In each round a task commits 20 files, and the base moves by 20 too. Only
// Acquire has a target: the task that releases a worktree is done by then.
// Acquire is the time until the worktree is ready for workspace.setup.
// ReleaseAndAcquire adds the saving and scrubbing after the earlier task.
func BenchmarkRecycledWorktree(b *testing.B) {
	r, ctx := large(b), b.Context()
	project, err := git.Open(ctx, r.Dir)
	must(b, err)
	root, _ := shared(b, "worktrees")
	pool := worktree.Pool{Repo: project, Root: root}
	path := filepath.Join(root, "w1")
	release := worktree.Release{KeepCaches: true, Door: salvage.Door{
		Request: salvage.Request{MaxFile: 1 << 20}, Trash: salvage.NewTrash(b.TempDir()),
		Record: func(salvage.Snapshot, []salvage.Gap) error { return nil },
	}}
	tasks := 0
	acquire := func(b *testing.B, watch *stopwatch) {
		tasks++
		branch, base := fmt.Sprint("belay/task-", tasks), r.Git("rev-parse", "main")
		r.Git("branch", branch, base)
		watch.time(func() {
			repo, err := pool.Acquire(ctx, worktree.Need{Task: 1, Branch: branch, Commit: git.OID(base)})
			must(b, err)
			_, err = worktree.Prepare(ctx, project, repo, path, false)
			must(b, err)
			must(b, worktree.MarkReady(path))
		})
		if head := r.Git("-C", path, "rev-parse", "HEAD"); head != base {
			b.Fatalf("the first worktree is at %s, so it was not recycled to %s", head, base)
		}
	}
	acquire(b, &stopwatch{})
	b.Cleanup(func() { r.Git("worktree", "remove", "--force", "--force", path) })
	worktree := gittest.At(b, path)

	measure := func(target float64, withRelease bool) func(*testing.B) {
		return func(b *testing.B) {
			ratio(b, r, target, func(_ int, watch *stopwatch) {
				for name, tree := range map[string]*gittest.Repo{"task": worktree, "base": r} {
					edit(tree, 20, fmt.Sprint(name, tasks))
					tree.Git("commit", "--quiet", "--all", "--message=work")
				}
				settle(b, r)
				settle(b, worktree)
				releasing := &stopwatch{}
				if withRelease {
					releasing = watch
				}
				releasing.time(func() { must(b, pool.Release(ctx, path, release)) })
				acquire(b, watch)
			})
		}
	}
	b.Run("Acquire", measure(2, false))
	b.Run("ReleaseAndAcquire", measure(math.Inf(1), true))
}

// Each agent sleeps and commits a file of its own, so two waves would take 10 s.
// The figure is the whole of belay run -j 16 over that ideal, in a repository of 100 files with no worktrees yet.
func Benchmark32TasksAt16Jobs(b *testing.B) {
	const tasks, ideal = 32, 10 * time.Second
	dir := filepath.Join(b.TempDir(), "project")
	generate(b, dir, 100)
	r := gittest.At(b, dir)
	b.Setenv("PATH", filepath.Dir(belay(b))+string(os.PathListSeparator)+os.Getenv("PATH"))
	b.Setenv("AGENT", `sleep 5; echo work >task-$BELAY_TASK_ID; git add .; git commit -qm Work; echo TASK_DONE`)
	r.Sh(fmt.Sprintf(`belay init --command "$AGENT"; for n in $(seq %d); do belay task add "Task $n"; done`, tasks))

	var watch stopwatch
	watch.time(func() { r.Sh("belay run -j 16") })
	if merged := r.Git("rev-list", "--count", "--no-merges", "origin/main..main"); merged != fmt.Sprint(tasks) {
		b.Fatalf("%s commits were merged, want %d", merged, tasks)
	}
	b.ReportMetric(watch.total.Seconds(), "s")
	atMost(b, float64(watch.total)/float64(ideal), 1.3, "ideals")
}
