package git_test

import (
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/testkit/gittest"
)

// Each combination of settings is held against what git push itself does.
func TestPushTargetIsWhereGitPushGoes(t *testing.T) {
	r := gittest.New(t)
	r.Sh(`git commit -qm start --allow-empty
		for name in origin fork; do git init -q --bare ../$name; git remote add $name ../$name; git push -q $name main main:feat; done
		git switch -qc feat; git commit -qm work --allow-empty; cp .git/config ../config`)
	repo, err := git.Open(t.Context(), r.Dir)
	if err != nil {
		t.Fatal(err)
	}
	const upstream = "git config branch.feat.remote origin; git config branch.feat.merge refs/heads/"
	for _, pulled := range []string{":", upstream + "feat", upstream + "main"} {
		for _, pushed := range []string{
			":", "git config remote.pushDefault fork", "git config remote.pushDefault origin; git config branch.feat.pushRemote fork",
			"git config remote.origin.push HEAD:refs/for/main", "git config remote.origin.push 'refs/heads/f*:refs/heads/me/f*'",
		} {
			for _, mode := range []string{"simple", "current", "upstream", "nothing"} {
				settings := strings.Join([]string{pulled, pushed, "git config push.default " + mode}, "; ")
				said := r.Sh("cp ../config .git/config; " + settings + "; git push --dry-run --porcelain 2>/dev/null || echo refused")
				target, err := repo.PushTarget(t.Context(), "feat")
				if err != nil {
					t.Fatal(err)
				}
				goesThere := strings.Contains(said, "To ../"+target.Remote+"\n") && strings.Contains(said, ":"+string(target.RemoteRef)+"\t")
				if said != "refused" && !goesThere {
					t.Errorf("%s: the target is %+v, and git says:\n%s", settings, target, said)
				}
				if said == "refused" && target.Remote != "" && target.RemoteRef != "refs/heads/feat" {
					t.Errorf("%s: git refuses, and the target is another branch: %+v", settings, target)
				}
			}
		}
	}
}
