package salvage_test

import (
	"fmt"
	"testing"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// numbered has a file that is long enough for two edits not to touch.
const numbered = committed + "seq 9 >f; git add f; git commit -qm f\n"

func TestWhatBecameOfTheUsersEdits(t *testing.T) {
	t.Parallel()
	const edit = "echo mine >>f"
	for _, c := range []struct{ name, user, agent, lost, committed string }{
		{"untouched", edit + "; echo new >n; rm b", "echo agent >a; git commit -qm agent a", "", ""},
		{"staged by the agent", edit, "git add f", "", ""},
		{"unstaged by the agent", edit + "; git add f", "git reset -q", "", ""},
		{"built upon", edit, "echo agent >>f", "", ""},
		{"indented", edit, "seq 9 >f; echo '  mine' >>f", "", ""},
		{"newly ignored", "echo new >n", "echo n >.gitignore", "", ""},
		{"reverted", edit, "git checkout -q f", "f", ""},
		{"overwritten", edit, "seq 10 >f", "f", ""},
		{"overwritten and committed", edit, "seq 10 >f; git commit -qam agent", "f", ""},
		{"a repeated line overwritten", "echo 1 >>f", "seq 10 >f", "f", ""},
		{"removed lines overwritten", "seq 8 >f", "seq 10 >f", "f", ""},
		{"moved lines overwritten", "(seq 5 9; seq 4) >f", "seq 10 >f; git commit -qam agent", "f", ""},
		{"moved lines built upon", "(seq 5 9; seq 4) >f", "echo agent >>f", "", ""},
		{"indentation overwritten", "seq -f '  %g' 9 >f", "seq 10 >f", "f", ""},
		{"indentation built upon", "seq -f '  %g' 9 >f", "(seq -f '  %g' 8; echo agent) >f", "", ""},
		{"a removed repetition put back", "printf '1\\n1\\n1\\n' >f; git commit -qam ones; printf '1\\n1\\n' >f", "git checkout -q f; echo agent >>f", "f", ""},
		{"mode reverted under an edit", "chmod +x f", "git checkout -q f; echo agent >>f; git commit -qam agent", "f", ""},
		{"mode kept under an edit", "chmod +x f", "echo agent >>f", "", ""},
		{"mode left out of a commit", "chmod +x f", "echo agent >>f; git -c core.fileMode=false commit -qam agent", "", ""},
		{"moved lines left out of a commit", "(seq 7; echo 9; echo 8) >f", "git stash -q; seq 0 9 >f; git commit -qam agent; git stash pop -q", "", ""},
		{"binary overwritten", `printf 'x\0' >n`, `printf 'x\0y' >n`, "n", ""},
		{"deleted", edit + "; echo new >n", "rm f; git clean -qf", "f n", ""},
		{"stashed", edit + "; echo new >n", "git stash -qu", "f n", ""},
		{"stashed and popped", edit, "git stash -q; git stash pop -q", "", ""},
		{"deletion undone", "rm f", "git checkout -q f", "f", ""},
		{"mode reverted", "chmod +x f", "chmod -x f", "f", ""},
		{"link pointed elsewhere", "ln -s a n", "rm n; ln -s b n", "n", ""},
		{"staged version dropped", edit + "; git add f; seq 9 >f", "git reset -q", "f", ""},
		{"nested edit reverted", "git init -q n; cd n; echo x >f; git add f; git commit -qm x; echo mine >f", "git -C n checkout -q f", "n/", ""},
		{"nested repository removed", "git init -q n; echo mine >n/f", "rm -rf n", "n/", ""},
		{"nested repository built upon", "git init -q n; echo mine >n/f", "echo agent >n/g", "", ""},
		{"committed", edit + "; echo new >n; rm b", "git add -A; git commit -qm agent", "", "b f n"},
		{"committed with more", edit, "echo agent >>f; git commit -qam agent", "", "f"},
		{"committed and edited again", edit, "git commit -qam agent; echo agent >>f", "", "f"},
		{"committed without its line endings", `git config core.autocrlf input; printf 'x\r\n' >n`, "git add n; git commit -qm agent", "", "n"},
		{"staged version committed", edit + "; git add f; echo more >>f", "git commit -qm agent", "", "f"},
		{"left out of a commit of the same file", edit, "git stash -q; seq 0 9 >f; git commit -qam agent; git stash pop -q", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, numbered+c.user)
			start := p.manifest(p.save(p.request()))
			p.sh(c.agent)
			edits, err := salvage.Trace(t.Context(), start, p.scan(), nil)
			check(t, err)
			if got, want := fmt.Sprint(edits.Lost, edits.Committed), "["+c.lost+"] ["+c.committed+"]"; got != want {
				t.Errorf("lost and committed are %s, want %s", got, want)
			}
		})
	}
}

func TestTasksOwnEditsAreNotTheUsers(t *testing.T) {
	t.Parallel()
	p := newProject(t, committed+"echo mine >a; echo task >b")
	start := p.manifest(p.save(p.request()))
	p.sh(wipeAll)
	edits, err := salvage.Trace(t.Context(), start, p.scan(), map[text.Raw]bool{"b": true})
	if err != nil || fmt.Sprint(edits.Lost) != "[a]" {
		t.Errorf("lost are %v, %v; want only a", edits.Lost, err)
	}
}

func TestPuttingAnEditBack(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, agent, want string }{
		{"keeps what was committed since", "seq 0 9 >f", "0 1 2 3 4 5 6 7 8 9 mine"},
		{"wins a conflict", "seq 10 >f", "1 2 3 4 5 6 7 8 9 mine"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, numbered+"echo mine >>f")
			saved := p.save(p.request())
			p.sh(c.agent + "; git commit -qam agent")
			files, err := saved.Repo.Tree(t.Context(), p.scan().Head)
			check(t, err)
			item, err := salvage.Rebased(t.Context(), saved.Repo, p.manifest(saved).Items[0], files["f"])
			check(t, err)
			check(t, p.change(p.door(), func(plan salvage.Plan) { plan.Put(item) }))
			p.expect("xargs <f; git status --porcelain", c.want+"\n M f")
		})
	}
}

func TestClashesAreEditsThatARestoreWouldOverwrite(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, since, want string }{
		{"none in a clean tree", "", "[]"},
		{"none with the same edit", "echo saved >a", "[]"},
		{"none with an edit elsewhere", "echo mine >b", "[]"},
		{"an edit", "echo mine >a", "[a]"},
		{"a staged edit", "echo mine >a; git add a; echo saved >a", "[a]"},
		{"a file where a directory goes", "echo mine >new", "[new]"},
		{"a directory where a file goes", "rm a; mkdir a; echo mine >a/f", "[a/f]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, committed+"echo saved >a; mkdir new; echo saved >new/f")
			saved := p.save(p.request())
			p.sh(wipeAll + "\n" + c.since)
			now := p.scan()
			plan, err := salvage.NewPlan(t.Context(), now.Repo, now.Head)
			check(t, err)
			for _, item := range p.manifest(saved).Items {
				plan.Put(item)
			}
			if got := fmt.Sprint(plan.Clashes(now, nil)); got != c.want {
				t.Errorf("the clashes are %s, want %s", got, c.want)
			}
		})
	}
}
