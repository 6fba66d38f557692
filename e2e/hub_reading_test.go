package e2e

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/belay-run/belay/internal/testkit/suite"
)

func TestTheFirstPageHasWhatNeedsAPersonAnywhere(t *testing.T) {
	s := newScene(t, "echo 'Which colour?'; echo TASK_QUESTION")
	s.sh(`belay task skip 1; belay feature new side
		for name in paused planless; do git init -qb main ../$name; git -C ../$name commit -q --allow-empty -m start; done
		(cd ../paused; belay init --command true; belay require-check no-such-program; belay task add Elsewhere)
		(cd ../planless; belay init --command 'echo no plan'; belay config set goal Everything)`)
	b := s.serve(". ../paused ../planless").browse()
	b.sees("#needs", "Nothing needs you, in any project or feature")
	b.sees("#head", "No task is ready to run")
	b.gives("POST /api/run?project=repo", "", 200, "The run has no task to work on")

	s.await("belay status | grep -q 'State: idle'")
	s.sh("belay -C .belay/features/side task add Aside; ! belay -C .belay/features/side run; ! belay -C ../paused run; ! belay -C ../planless run")
	for _, part := range []string{"the check cannot run", "in paused", "in planless", "Which colour?", "in repo/side"} {
		b.sees("#needs", part)
	}
	b.until(`document.title.startsWith("(3) Overview")`)
	b.gives("GET /api/needs", "", 200, `"project":"repo/side","kind":"question","message":"Which colour\?"`)
	b.looks("morning")
	b.press(button("Skip (task"))
	b.until(`document.title.startsWith("(2) Overview")`)
	s.matches(s.sh("belay -C .belay/features/side task list"), "skipped")

	b.press(".switch")
	b.sees("#projects:popover-open", s.path("planless"))
	b.looks("switcher")
	b.do(chromedp.KeyEvent(kb.Escape))
	b.until(`!document.querySelector(":popover-open")`)

	b.do(chromedp.Focus("#pushed"), chromedp.KeyEvent(kb.Enter))
	b.sees("#setup", "There is no remote, so nothing is pushed")
	b.until(`document.activeElement.id === "pushed" && getComputedStyle(document.activeElement, "::before").content === "none"`)
	s.sh("belay review gate --enable")
	b.sees("#gate-row", "The agent reviews its own work")
	b.sees("#needs", "own command will review its work")
	b.until(`document.activeElement.id === "pushed"`)
}

func TestAWaitForARetryDoesNotLookLikeWork(t *testing.T) {
	s := newScene(t, "echo work >f; echo TASK_DONE")
	run := s.start("exec belay run --retry-wait 1h")
	h := s.serve("")
	s.await("belay events | grep -q 'retrying in'")
	h.gives("GET /", "", 200, `(?s)waiting-run">waiting<.*At work.*retrying in`)
	h.gives("GET /api/status", "", 200, `"waits":\[{"task":1,"message":"retrying in`)
	h.gives("POST /api/run/stop", "", 200, "")
	run.exits(143)
}

func TestAnyDiffCanBeReadInFull(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, `seq 6000 >a-long; mkdir many; for n in $(seq 100 449); do seq 30 | sed "s/^/$n:/" >many/$n; done
		git rm -q picture; chmod +x README.md; printf 'dos\r\n' >b-dos; git add .; git commit -qm work; echo TASK_DONE`)
	s.sh(`printf '\0' >picture; git add picture; git commit -qm picture
		cat >$WORK/verdict <<EOF
{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "file": "b/a-long", "line": 5999, "message": "Too far."},
{"severity": "minor", "file": "$PWD/many/100", "line": 2, "message": "Absolute."}]}
EOF
		belay review gate --enable --mode block --command 'cat >/dev/null; cat $WORK/verdict'; ! belay run`)
	b := s.serve("").browse()
	b.open("/tasks/1")
	b.sees(".index summary", "354 files")
	b.sees("[data-name='README.md']", "mode 100644 → 100755")
	b.sees("[data-name='b-dos']", "dos␍")
	b.sees("[data-name='many/100'] tr:has(+ .note)", "100:2")
	b.sees("[data-name='a-long'] > .finding", "Too far.")
	for _, line := range []string{"2399", "4399", "6000"} {
		b.press("[data-name='a-long'] [data-load]")
		b.until(`document.querySelector("[data-name='a-long'] [data-line='line ` + line + `']")`)
	}
	b.sees("[data-name='a-long'] tr:has(+ .note)", "5999")
	b.until(`document.querySelectorAll("[data-name='a-long'] .add").length === 6000`)
	b.press("#changes > [data-slot] button")
	b.sees("[data-name=picture]", "deleted binary")
	b.evaluates(`document.querySelector("[data-name='many/390']").scrollIntoView()`)
	b.sees("[data-name='many/390']", "390:30")
}

func TestListsCanBeFilteredAndPagedBothWays(t *testing.T) {
	s := newScene(t, "")
	s.sh("belay task add 'Über alles'; seq 3 140 | sed 's/^/- Chore /' | belay task import -; belay task skip 1")
	b := s.serve("").browse()
	for query, want := range map[string]string{"%C3%BCber": "#2", "u%CC%88BER++alles+": "#2", "%23137": "#137"} {
		b.open("/tasks?q=" + query)
		b.until(`[...document.querySelectorAll("#list .id")].map(e => e.innerText).join() === "` + want + `"`)
		b.sees("#tabs", "all 1")
	}
	b.open("/tasks")
	b.sees("#tabs", "pending 139")
	for _, step := range [][2]string{{"before", "#90"}, {"before", "#40"}, {"after", "#90"}, {"after", "#140"}} {
		b.press(".more [href*=" + step[0] + "]")
		b.until(`document.querySelector("#list .id")?.innerText === "` + step[1] + `"`)
	}
	b.lacks("#list", "Newer")

	// A key that has skipped one task must not find itself on the next one's button.
	b.open("/tasks?status=pending")
	b.do(chromedp.Focus(button("Skip (task 140)")), chromedp.KeyEvent(kb.Enter))
	b.until(`document.activeElement.id === "list"`)
	b.open("/events?q=%C3%BCber")
	b.sees("#events h2", "1 IN ALL")
	b.open("/events?topic=settings")
	b.lacks("#events", "added:")
	b.sees("#events", "command = ")
}
