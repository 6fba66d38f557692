package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/suite"
)

// pushingAgent commits the file $WORK/next, and pushes.
const pushingAgent = `echo work >"$(cat $WORK/next)"; git add .; git commit -qm "Add $(cat $WORK/next)" || true; git push -q || true; echo TASK_DONE`

// rejecting gives the project a remote, and a gate that rejects everything.
const rejecting = `git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main
	echo '{"verdict": "request_changes", "summary": "No.", "findings": []}' >$WORK/verdict
	belay review gate --enable --mode block --command 'cat >/dev/null; cat $WORK/verdict'
`

func TestAnApprovalPublishesOnlyWhatItShowed(t *testing.T) {
	s := newScene(t, pushingAgent)
	s.sh(rejecting + `echo first >$WORK/next; ! belay run; belay task skip 1
		git commit -q --allow-empty -m 'My own'; belay task add Second; echo second >$WORK/next; ! belay run`)
	s.matches(s.sh("belay review approve 2 --dry-run"),
		`(?s)covers 3 commits.*Add second\n.*My own +not this task's\n.*Add first +of task 1 \(skipped\), not approved\nThen: push main to origin.*--if-match`)
	var shown struct{ Version string }
	s.decode("belay review approve 2 --dry-run --json", &shown)
	b := s.serve("").browse()
	b.press(button("Approve anyway… (task 2)"))
	for _, part := range []string{"3 commits", "Add second", "My own", "of task 1 (skipped), not approved", "push main to origin"} {
		b.sees("#outgoing", part)
	}
	b.looks("approve")

	s.sh("belay task reset 2; echo password >$WORK/next; ! belay run")
	b.types("dialog [name=reason]", "It is fine.\r")
	b.sees("dialog .error", "has changed since you saw it, so nothing was done")
	b.answers(412, b.owner, "POST /api/tasks/2/review/approve", `{"reason": "fine"}`, "If-Match: "+shown.Version)
	_, stderr := s.start("belay review approve 2 --reason fine --if-match " + shown.Version).exits(1)
	s.matches(stderr, "what task 2 would publish has changed")
	s.prints("git -C ../remote.git log --format=%s main", "start\n")

	b.press("[data-reopen]")
	b.sees("#outgoing", "Add password")
	b.confirms()
	s.await("belay task list | grep -q '2.*done'")
	s.prints("git -C ../remote.git log --format=%s main", "Add password\nAdd second\nMy own\nAdd first\nstart\n")
	b.open("/tasks")
	b.sees("#list li:first-child", "review overruled")
	b.sees("#list li:last-child", "not approved, and on the remote")
	b.lacks("#list", "✓")
	b.lacks("#list", "not published")
}

func TestWhatAnApprovalListsIsWhatGoesOut(t *testing.T) {
	const protect = "; belay review gate --disable; belay config set guards.protected second"
	for name, c := range map[string]struct{ setUp, run string }{
		"a guard":         {"git commit -q --allow-empty -m 'My own'" + protect, ""},
		"a merge":         {"belay require-committed pushed", "-j 2"},
		"a guarded merge": {"belay require-committed pushed" + protect, "-j 2"},
		"a task's commit that only another remote has": {`belay init --command 'git commit -q --allow-empty -m Earlier; echo TASK_DONE'` + protect + `
			belay run; git init -q --bare ../other.git; git remote add other ../other.git; git push -q other main; belay task reset 1
			belay init --command 'sh -e $WORK/agent'; belay require-committed pushed`, "-j 2"},
		"a push over a commit that was not fetched": {"git clone -qb main ../remote.git ../mate; git -C ../mate commit -q --allow-empty -m Mate; git -C ../mate push -q; git config remote.origin.push +HEAD:main" + protect, ""},
		"a sandbox":     {`belay init --command 'echo work >second; git add .; git commit -qm second; git push -q origin HEAD:main || true; echo TASK_DONE'` + protect, "--executor sandbox"},
		"a forced push": {"git commit -q --allow-empty -m Lost; git push -q; git reset -q HEAD~; git config remote.origin.push +HEAD:main" + protect, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, pushingAgent)
			if strings.Contains(c.run, "sandbox") {
				engines.RequireBubblewrap(t)
			}
			s.sh(rejecting + c.setUp + "; echo second >$WORK/next; ! belay run " + c.run + "; git -C ../remote.git branch before main")
			var listed struct{ Commits, Drops []struct{ SHA string } }
			s.decode("belay review approve 1 --dry-run --json", &listed)
			_, stderr := s.start("belay review approve 1 --reason fine").exits(0)
			s.matches(stderr, `The approval of task 1 covers \d commit`)
			for commits, want := range map[string][]struct{ SHA string }{"before..main": listed.Commits, "main..before": listed.Drops} {
				var names string
				for _, commit := range want {
					names += commit.SHA + "\n"
				}
				s.prints("git -C ../remote.git rev-list "+commits, names)
			}
		})
	}
}

func TestAnApprovalPushesNoCommitThatCameAfterItsList(t *testing.T) {
	s := newScene(t, `echo work >second; git add .; git commit -qm second || true; git push -q origin HEAD:main || true; echo TASK_DONE`)
	s.sh(rejecting + `belay review gate --disable; belay config set guards.protected second; belay config set fence.enabled false; ! belay run -j 2
		belay init --command 'git commit -q --allow-empty -m "Task $BELAY_TASK_ID"; echo TASK_DONE'
		belay task add Listed; belay task add Late; belay run --executor host --task 2; belay run --executor host --task 3
		git branch late; git reset -q --hard HEAD~; belay require-check 'git -C $WORK/repo merge -q --ff-only late'`)
	_, stderr := s.start("belay review approve 1 --reason fine").exits(1)
	s.matches(stderr, `(?s)Task 2 +of task 2.*1 commit which the approval did not list`)
	s.prints("git -C ../remote.git log --format=%s main", "start\n")
}

func TestEveryActionIsRefusedOnceItsSubjectHasChanged(t *testing.T) {
	s := newScene(t, "echo half >half; exit 1")
	s.sh("! belay run")
	h := s.serve("")
	before := s.sh("belay events; git status --short")
	for route, body := range map[string]string{
		"PATCH /api/tasks/1": `{"title": "x"}`, "POST /api/tasks/1/reset": "", "POST /api/tasks/1/skip": "", "POST /api/tasks/1/set-aside": "",
		"POST /api/tasks/1/tell": `{"message": "x"}`, "POST /api/tasks/1/stop": "", "POST /api/tasks/1/disown": `{"paths": ["half"]}`,
		"POST /api/tasks/1/review/retry": "", "POST /api/tasks/1/review/approve": `{"reason": "x"}`, "POST /api/tasks/1/reproduce": "",
		"POST /api/run": "", "POST /api/run/stop": "", "POST /api/undo": "",
		"PATCH /api/settings": `{"model": "x"}`, "PATCH /api/options": `{"pushed": true}`, "PATCH /api/review-gate": `{"mode": "block"}`,
		"POST /api/reviewers": `{"name": "x", "command": "true"}`, "GET /tasks/1/dialogs/tell": "",
	} {
		h.answers(412, h.owner, route, body, "If-Match: 0123456789abcdef")
	}
	s.prints("belay events; git status --short", before)
	var shown struct{ Version string }
	s.decode("belay task show 1 --json", &shown)
	h.answers(200, h.owner, "POST /api/tasks/1/skip", "", `If-Match: "`+shown.Version+`"`)
	h.answers(412, h.owner, "POST /api/tasks/1/reset", "", "If-Match: "+shown.Version)
	for range 2 {
		h.answers(200, h.owner, "POST /api/tasks", `{"title": "Once"}`, "Idempotency-Key: k")
		s.matches(h.answers(200, h.owner, "POST /api/tasks/2/tell", `{"message": "once"}`, "Idempotency-Key: k").body, `"guidance":\["once"\]`)
	}
	s.matches(h.answers(200, h.owner, "POST /api/tasks", `{"title": "Another"}`, "Idempotency-Key: k").body, `"id":3`)
}

func TestADialogKeepsNothing(t *testing.T) {
	s := newScene(t, "")
	s.sh("belay review gate --enable --provider codex --model big")
	gate := func(want string) {
		s.Helper()
		s.prints("for key in enabled provider model instructions; do printf '%s,' \"$(belay config get review.$key)\"; done", want)
	}
	b := s.serve("").browse()
	b.press("#gate-row button")
	b.press("dialog [name=enabled]")
	b.press("dialog [data-close]")
	b.until(`!document.querySelector("dialog")`)
	b.press("#gate-row button")
	b.sets("instructions", "No migrations.")
	b.sets("provider", "claudecode")
	b.confirms()
	gate("true,claudecode,big,No migrations.,")

	b.press("#gate-row button")
	b.sets("command", "./review")
	b.press("dialog .primary")
	b.sees("dialog .error", "goes with the command provider, not with claudecode")
	b.lacks("dialog .error", "--")
	b.sets("command", "")
	b.sets("instructions", "Mine.")
	s.sh("belay config set review.model small")
	b.press("dialog .primary")
	b.sees("dialog .error", "A setting has changed since you saw it")
	b.press("[data-reopen]")
	b.until(`document.querySelector("dialog [name=model]")?.value === "small"`)
	b.confirms()
	gate("true,claudecode,small,Mine.,")

	b.press("[data-dialog*=reviewer]")
	b.sets("name", "security")
	b.sets("command", "./security")
	b.sets("paths", "auth/, *.sql")
	b.looks("reviewer")
	b.confirms()
	b.sees("#setup", "for auth/,*.sql")

	b.open("/tasks/1")
	b.press(button("Edit"))
	b.sets("depends_on", "99999999999999999999999")
	b.press("dialog .primary")
	b.until(`/^(One of the values is out of range|Check the value of “Depends on”).$/.test(document.querySelector("dialog .error").innerText)`)
	b.sets("depends_on", "7")
	b.press("dialog .primary")
	b.sees("dialog .error", "there is no such task")
	b.lacks("dialog .error", "belay")
}

func TestNothingIsDoneTwiceOrToAnotherThing(t *testing.T) {
	s := newScene(t, waitingAgent)
	s.sh("belay task add Second; belay task add Third")
	b := s.serve("").browse()
	// The second click comes once the page has put another button under the pointer.
	doubleClick := func(selector, between string) {
		s.Helper()
		x, y := b.centre(selector)
		b.do(chromedp.Sleep(600*time.Millisecond), chromedp.MouseClickXY(x, y))
		b.until(between)
		b.until(fmt.Sprintf("document.elementFromPoint(%v, %v).dataset.api", x, y))
		b.do(chromedp.MouseClickXY(x, y, chromedp.ClickCount(2)))
	}
	b.open("/tasks?status=pending")
	doubleClick(button("Skip (task 3)"), `!document.querySelector("#list").innerText.includes("Third")`)
	b.open("/")
	b.press(button("Start a run"))
	b.sees("#working", "The task")
	b.press(button("Stop after this task"))
	b.sees("h1", "stopping after this task")
	doubleClick(button("Stop now"), `document.querySelector("h1").innerText.includes("idle")`)

	b.open("/tasks")
	b.evaluates(`(real => window.fetch = async (url, how) => {
		const answer = await real(url, how)
		if (how.method !== "POST" || window.lost) return answer
		window.lost = true
		throw new TypeError("Failed to fetch")
	})(fetch)`)
	b.press(".head .primary")
	b.sets("title", "Only once")
	b.press("dialog .primary")
	b.sees("dialog .error", "The hub does not answer")
	b.confirms()

	b.sees("#list", "Only once")
	b.freezes()
	s.sh("belay task edit 2 --title 'Something else'")
	b.press(button("Skip (task 2)"))
	b.sees("#toast", "Task 2 has changed since you saw it")
	s.prints("belay events | grep -c -e 'added: Only once' -e skipped; belay history | grep -c ' run '", "2\n1\n")
}

// Task 1 asks until it is answered. Task 2 works until it is told or stopped, and task 3 crashes.
const talkingAgent = `prompt=$(cat)
case $BELAY_TASK_ID:$prompt in
1:*'line 2'*) echo "$prompt" >$WORK/follow-up; echo three >>db ;;
1:*Postgres,*) printf 'one\ntwo\n' >db ;;
1:*) echo 'Postgres or SQLite?'; echo TASK_QUESTION; exit ;;
2:*) echo "$prompt" >$WORK/heard; ` + untilGo + ` ;;
3:*) echo half >half; echo mine >mine; exit 1 ;;
esac
git add .; git commit -qm work; echo TASK_DONE`

func TestTalkingToTasksAndUndoInTheBrowser(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, talkingAgent)
	s.sh("! belay run")
	b := s.serve("").browse()
	b.sees("#needs", "Postgres or SQLite?")
	b.press(button("Answer"))
	b.types("dialog [name=message]", "Postgres, please.")
	b.looks("answer")
	b.confirms()
	b.sees("#run-diff .diff", "two")
	b.sees("h1", "idle")

	// From here to the follow-up, only keys are used.
	b.open("/tasks/1")
	b.do(chromedp.Focus("[data-line]:not([tabindex])"), chromedp.KeyEvent(kb.ArrowDown), chromedp.KeyEvent(kb.Enter))
	b.until(`document.activeElement.value === "In db, line 2:\n> two\n\n"`)
	b.do(chromedp.KeyEvent("Add a third.\t\t\t\r"))
	b.sees(".diff", "three")
	s.matches(s.sh("cat $WORK/follow-up"), `(?s)In db, line 2:.*two.*Add a third`)
	b.until(`document.activeElement.dataset.line === "line 2"`)
	s.await("belay status | grep -q 'State: idle'")

	s.sh("echo later >>db")
	b.open("/history")
	b.press(button("Undo… (run 3)"))
	b.sees("dialog", "Overwrite my later changes to db")
	b.looks("undo")
	b.press("dialog [data-close]")
	s.sh("git checkout -q db")
	b.open("/runs/3")
	b.sees("#run-diff", "three")
	b.looks("run")
	b.press("#head button")
	b.sees("#preview", "reset branch main")
	s.sh("echo x >x; git add x; git commit -qm 'On top'")
	b.press("dialog .primary")
	b.sees("dialog .error", "What the undo would do has changed")
	b.press("[data-reopen]")
	b.sees("dialog", "main gets a revert commit")
	b.confirms()
	b.sees("#toast", "Undid run 3")
	s.prints("cat db", "one\ntwo\n")
	b.open("/history")
	b.press("#head button")
	b.confirms()
	s.prints("cat db", "one\ntwo\nthree\n")

	s.sh("belay task add Long; belay task add Crash")
	b.open("/")
	b.press(button("Start a run"))
	s.await("test -s $WORK/heard")
	b.press(button("Steer"))
	b.sets("message", "Turn left.")
	b.confirms()
	s.await("grep -q 'Turn left' $WORK/heard")
	b.press(button("Stop (task 2)"))
	b.sees("#needs", "on task 3")
	s.await("! belay status | grep -q 'State: running'")
	b.open("/tasks/3")
	b.press(button("Disown"))
	b.press("dialog .primary")
	b.sees("dialog .error", "Tick at least one.")
	b.press("dialog [value=mine]")
	b.looks("disown")
	b.confirms()
	b.gives("GET /api/tasks/3/uncommitted", "", 200, `^\["half"\]`)
}
