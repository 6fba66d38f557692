package guard_test

import (
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

var (
	gitDirs = flag.String("repositories", "", "git directories of real projects, with commas between them")
	commits = flag.Int("commits", 300, "how many of each project's latest commits to read")
)

// Each commit is read as if it were the whole of a task.
func TestFewRealCommitsAreStopped(t *testing.T) {
	if *gitDirs == "" {
		t.Skip("it needs -repositories")
	}
	total, counts := 0, map[string]int{}
	for dir := range strings.SplitSeq(*gitDirs, ",") {
		repo := git.PrivateAt(dir, false)
		head, err := repo.Resolve(t.Context(), "HEAD")
		must(t, err)
		graph, err := repo.Graph(t.Context(), git.Range{Tips: []git.OID{head}, Limit: 4 * *commits})
		must(t, err)
		graph = slices.DeleteFunc(graph, func(node git.Node) bool { return len(node.Parents) != 1 })
		for _, node := range graph[:min(len(graph), *commits)] {
			found := (&guard.Policy{Repo: repo, Base: node.Parents[0]}).NewFindings()
			if err := found.Read(t.Context(), guard.Line{Repo: repo, Graph: git.Graph{node}, Own: []git.OID{node.OID}}); err != nil {
				t.Log(dir, node.OID.Short(), err)
				counts["not counted, since the copy of the project lacks one of its files"]++
				continue
			}
			total++
			seen := map[string]bool{"runs the old tests": len(found.Tests.Changed) > 0, "stopped if the old tests fail": len(found.Tests.Weakened) > 0}
			for _, f := range found.Flags() {
				t.Log(dir, node.OID.Short(), f.Stops, f)
				seen["stopped"], seen["flagged"] = seen["stopped"] || f.Stops, seen["flagged"] || !f.Stops
			}
			for _, w := range found.Tests.Weakened {
				t.Log(dir, node.OID.Short(), task.Tests, w.Path, text.Line(w.How, 100))
			}
			for what, yes := range seen {
				if yes {
					counts[what]++
				}
			}
		}
	}
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%s: %d of %d commits (%.2f%%)", what, counts[what], total, 100*float64(counts[what])/float64(total))
	}
	if 100*counts["stopped"] >= total {
		t.Errorf("%d of %d commits are stopped; it must be under 1%%", counts["stopped"], total)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
