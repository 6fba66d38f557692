package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/belay-run/belay/donecheck"
)

// fixtureWork is where scripts/write-fixture has a release make its project.
const fixtureWork = "/tmp/belay-fixture"

// story is one of scripts/fixture: where the releases' projects are, and the agent that goes on with them.
type story struct{ dir, agent string }

// everyState has the tasks: 1 done, 2 skipped, 3 rejected, 4 crashed in a worktree, 5 killed in its second attempt, and 6 waiting for 5.
var everyState = story{"testdata/compat", `cat >"$WORK/prompt-$BELAY_TASK_ID"
	case $BELAY_TASK_ID.$BELAY_TURN in
	3.*) echo right >three; git commit -q --amend --no-edit three ;;
	4.*) git add four; git commit -qm 'Add four' ;;
	5.1) ;;
	5.2) git add 'fünf draft'; git commit -qm 'Add five'; git push -q || true ;;
	6.*) echo six >six; git add six; git commit -qm 'Add six'; git push -q || true ;;
	esac; echo TASK_DONE`}

// undelivered has the tasks: 1 approved and not merged, 2 merged and its push refused, and 3 killed with a push in its hold.
// Its agent pushes nothing, so what reaches the remote is what the release held.
var undelivered = story{"testdata/compat-undelivered", `echo "$BELAY_TASK_ID" >>"$WORK/turns"; echo TASK_DONE`}

// withFeature has the tasks: 1 done, 2 approved and not merged, and 3 crashed in a worktree, with an open decision.
// Its feature search-box has the tasks 1 done and 2 pending, and an uncommitted file.
var withFeature = story{"testdata/compat-feature", `job=$(grep -o '[a-z]*\.job' | head -n 1); echo "$job" >>"$WORK/turns"
	case $job in
	box.job) echo right >box; git add box ;;
	crash.job) git add checkout ;;
	esac; git commit -qm "Do $job"; echo TASK_DONE`}

// eachRelease runs a test on the project that each released belay wrote for a story.
func eachRelease(t *testing.T, of story, test func(s scene, fixture string)) {
	t.Parallel()
	fixtures, err := filepath.Glob(of.dir + "/*")
	if err != nil || len(fixtures) == 0 {
		t.Fatalf("no fixture: %v", err)
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			s := newScene(t, of.agent)
			fixture, err := filepath.Abs(fixture)
			s.check(err)
			s.env = append(s.env, "FIXTURE="+fixture)
			s.restore()
			test(s, fixture)
		})
	}
}

// restore puts the project of $FIXTURE in the scene's place, as if it had just been written there.
func (s scene) restore() {
	s.Helper()
	s.sh(`cd ..; rm -rf repo; cp "$FIXTURE/../../../../scripts/fixture/reviewer" .; ln -s agent undelivered-agent; ln -s agent feature-agent
		git init -q --bare -b main origin.git; git init -qb main repo; cd repo
		git remote add origin "$WORK/origin.git"; git fetch -qu "$FIXTURE/refs.bundle" 'refs/*:refs/*'
		git reset -q --hard; git push -q origin origin/main:refs/heads/main; git branch -qu origin/main
		cp -R "$FIXTURE/state" .belay; git init -q .belay; echo /.belay/ >>.git/info/exclude; cp "$FIXTURE"/tree/* .
		while read -r name branch reason; do
			git worktree add -q --lock --reason "$reason" ".belay/worktrees/$name" "$branch"
			cp "$FIXTURE/worktrees/$name"/* ".belay/worktrees/$name"
		done <"$FIXTURE/locks"
		if [ -d "$FIXTURE/holds" ]; then cp -R "$FIXTURE/holds" .git/belay; fi
		for feature in "$FIXTURE"/features/*; do
			[ -d "$feature" ] || continue
			read -r branch reason <"$feature/lock"; dir=.belay/features/${feature##*/}
			git worktree add -q --lock --reason "$reason" "$dir" "$branch"; echo >"$dir.ready"
			cp -R "$feature/state" "$dir/.belay"; git init -q "$dir/.belay"; cp "$feature"/tree/* "$dir"
		done`)
	journals, err := filepath.Glob(s.path("repo/.git/belay/*/*"))
	s.check(err)
	for _, path := range journals {
		s.check(os.WriteFile(path, []byte(s.moved(path)), 0o600))
	}
	features, err := filepath.Glob(s.path("repo/.belay/features/*/.belay"))
	s.check(err)
	for _, dir := range append(features, s.path("repo/.belay")) {
		s.moveState(dir)
	}
}

// moveState puts the scene's paths and today's date in the store and the carries of a state directory.
func (s scene) moveState(dir string) {
	s.Helper()
	// A carry counts for a week.
	now := time.Now().UTC().Format(time.RFC3339)
	carries, err := filepath.Glob(filepath.Join(dir, "artifacts/*.json"))
	s.check(err)
	for _, path := range carries {
		s.check(os.WriteFile(path, []byte(regexp.MustCompile(`"at":"[^"]*"`).ReplaceAllString(s.moved(path), `"at":"`+now+`"`)), 0o600))
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "state.db"))
	s.check(err)
	var updates string
	s.check(db.QueryRow(`SELECT group_concat(format('UPDATE "%w" SET "%w" = replace("%w", %Q, %Q);', t.name, c.name, c.name, ?, ?) ||
			iif(c.name != 'carry', '', format('UPDATE "%w" SET carry = json_replace(carry, ''$.at'', %Q);', t.name, ?)), '')
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'TEXT'`, fixtureWork, s.work, now).Scan(&updates))
	_, err = db.Exec(updates)
	s.check(err)
	s.check(db.Close())
}

// moved reads a file of the fixture, with the scene's paths in it.
func (s scene) moved(path string) string {
	s.Helper()
	data, err := os.ReadFile(path)
	s.check(err)
	return strings.ReplaceAll(string(data), fixtureWork, s.work)
}

// values decodes each JSON value in text.
func (s scene) values(text string) (all []any) {
	s.Helper()
	for decoder := json.NewDecoder(strings.NewReader(text)); decoder.More(); {
		all = append(all, nil)
		s.check(decoder.Decode(&all[len(all)-1]))
	}
	return all
}

// lost lists what old has and now lacks. An object may gain keys, and a list may gain items anywhere.
func lost(at string, old, now any) (differences []string) {
	switch old := old.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for key, value := range old {
			if kept, ok := object[key]; ok {
				differences = append(differences, lost(at+"."+key, value, kept)...)
			} else if !strings.HasSuffix(at, ".place") || key != "approved" && key != "checked" {
				// Those two were never documented, and the task's progress has taken their place.
				differences = append(differences, at+"."+key+" is gone")
			}
		}
	case []any:
		rest, _ := now.([]any)
		for i, item := range old {
			first := fmt.Sprintf("%s[%d] is gone", at, i)
			if len(rest) > 0 {
				first = strings.Join(lost(fmt.Sprintf("%s[%d]", at, i), item, rest[0]), "\n")
			}
			for len(rest) > 0 && lost(at, item, rest[0]) != nil {
				rest = rest[1:]
			}
			if len(rest) == 0 {
				return []string{first}
			}
			rest = rest[1:]
		}
	default:
		if !reflect.DeepEqual(old, now) {
			return []string{fmt.Sprintf("%s was %#v and is %#v", at, old, now)}
		}
	}
	return differences
}

// showsAll wants of each command all that the release printed for it, in the project at dir.
func (s scene) showsAll(fixture, dir string) {
	s.Helper()
	shown, err := os.ReadDir(filepath.Join(fixture, "shown"))
	s.check(err)
	for _, file := range shown {
		command := "belay -C " + dir + " " + strings.ReplaceAll(strings.TrimSuffix(file.Name(), ".json"), "_", " ") + " --json"
		for _, difference := range lost(command, s.values(s.moved(filepath.Join(fixture, "shown", file.Name()))), s.values(s.sh(command))) {
			s.Error(difference)
		}
	}
}

func TestAReleasedProjectShowsAllThatItShowed(t *testing.T) {
	eachRelease(t, everyState, func(s scene, fixture string) {
		s.showsAll(fixture, ".")
		s.matches(s.sh("belay task diff 1"), `\+right`)
		s.matches(s.sh("belay task log 4"), "out of memory")
		s.matches(s.sh("belay decision show 1"), `\+half`)
		carry, err := donecheck.ReadCarry(s.path("repo/.belay/artifacts/5_uncommitted.json"), 5)
		if err != nil || carry == nil || !reflect.DeepEqual(carry.Paths, []string{"fünf draft"}) {
			s.Errorf("the carry of task 5 is %+v, %v", carry, err)
		}

		var issued struct{ Token string }
		s.decode(`cat "$FIXTURE/token.json"`, &issued)
		hub := s.serve("")
		for token, want := range map[string]int{issued.Token: 200, issued.Token + "A": 401} {
			if got := hub.ask(token, "GET /metrics", ""); got.status != want {
				s.Errorf("the token %s gets the status %d, want %d", token, got.status, want)
			}
		}
		hub.end()
	})
}

func TestAReleasedProjectCarriesOn(t *testing.T) {
	eachRelease(t, everyState, func(s scene, _ string) {
		// The draft of an earlier attempt is still the task's, and the user's edit is not.
		_, progress := s.start("belay run").exits(1)
		s.matches(progress, `task 5 handed back: not committed: 1 uncommitted path \(fünf draft\)`)
		s.matches(s.sh("cat ../prompt-6"), `(?s)Count to six.*Keep it short|Keep it short.*Count to six`)
		s.sh("belay decision resolve 1 recover; belay task reset 3; belay run -j 2")

		var tasks []standing
		s.decode("belay task list --json", &tasks)
		if want := []standing{{"done", "", 1}, {"skipped", "", 1}, {"done", "", 2}, {"done", "", 2}, {"done", "", 3}, {"done", "", 1}}; !reflect.DeepEqual(tasks, want) {
			s.Errorf("the tasks are %+v, want %+v", tasks, want)
		}
		s.prints(`for file in one three four 'fünf draft' six README.md; do git -C ../origin.git show "main:$file"; done`, "right\nright\nhalf\ndraft\nsix\nreadme\n")
		s.prints("git -C ../origin.git log --all --format=%s -S WRONG; git status --short; cat README.md", " M README.md\nreadme\nmine\n")
		s.sh(`git bundle list-heads "$FIXTURE/refs.bundle" | grep recovered/ | while read -r commit ref; do test "$(git vault rev-parse "$ref")" = "$commit"; done`)
		s.prints("git for-each-ref refs/belay", "")
	})
}

func TestAReleasedProjectDeliversWhatItHeld(t *testing.T) {
	eachRelease(t, undelivered, func(s scene, fixture string) {
		s.showsAll(fixture, ".")
		const published = `git -C ../origin.git for-each-ref --format='%(refname:short): %(subject)'`
		s.prints(published, "main: Start\n")
		s.start("belay run").exits(1) // The other two tasks are still failed.
		s.prints(published, "main: Start\nthree: Add three\n")
		s.sh("belay review retry 2")
		s.prints(published, "main: Add two\nthree: Add three\n")

		s.start("belay review retry 1").exits(1)
		s.prints("cat one", "mine\n")
		s.sh("rm one; belay review retry 1")
		s.prints("git show main:one main:two main:three; git status --short; cat ../turns", "right\nright\nright\n3\n")

		var tasks []standing
		s.decode("belay task list --json", &tasks)
		if want := []standing{{"done", "", 1}, {"done", "", 1}, {"done", "", 2}}; !reflect.DeepEqual(tasks, want) {
			s.Errorf("the tasks are %+v, want %+v", tasks, want)
		}
	})
}

func TestAReleasedProjectGoesOnWithItsFeatureAndItsDecision(t *testing.T) {
	eachRelease(t, withFeature, func(s scene, fixture string) {
		const feature = ".belay/features/search-box"
		s.showsAll(fixture, ".")
		s.showsAll(filepath.Join(fixture, "features/search-box"), feature)

		var valid, revoked struct{ Token string }
		s.decode(`cat "$FIXTURE/token.json"`, &valid)
		s.decode(`cat "$FIXTURE/revoked.json"`, &revoked)
		hub := s.serve("")
		hub.answers(200, valid.Token, "GET /", "")
		hub.answers(401, revoked.Token, "GET /", "")
		s.matches(hub.answers(200, valid.Token, "GET /api/tasks?project=repo/search-box", "").body, `box\.job`)
		hub.answers(403, valid.Token, "GET /api/tokens?project=repo", "")
		hub.answers(401, revoked.Token, "GET /api/tasks?project=repo", "")
		hub.end()

		// The approval still counts: the task is merged with no reviewer, and without its agent.
		s.sh("mv ../reviewer ../away; rm prices; belay review retry 2; mv ../away ../reviewer")

		var saved []struct{ Ref string }
		s.decode(`cat "$FIXTURE/shown/salvage_list.json"`, &saved)
		s.prints("belay salvage restore "+saved[1].Ref+" --branch kept >&2; git show kept:checkout", "half\n")

		s.sh("belay decision resolve 1 recover; belay run -j 2")
		s.prints("belay decision list --json; git show main:cart main:prices main:checkout; git status --short", "[]\nright\nright\nhalf\n")

		s.sh("belay -C " + feature + " run")
		s.prints("cd "+feature+"; git log --format=%s; git status --short; cat sketch", "Do box.job\nAdd index\nStart\n?? sketch\nsketch\n")
		s.matches(s.sh("belay feature list"), `search-box +main +idle +2 of 2`)
		s.prints("cat ../turns", "crash.job\nbox.job\n")

		var tasks []standing
		s.decode("belay task list --json", &tasks)
		if want := []standing{{"done", "", 1}, {"done", "", 1}, {"done", "", 2}}; !reflect.DeepEqual(tasks, want) {
			s.Errorf("the tasks are %+v, want %+v", tasks, want)
		}
	})
}
