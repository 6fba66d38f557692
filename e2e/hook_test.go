package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"
)

type hookAnswer struct{ Decision, Reason, SystemMessage string }

// event tells belay's hook of an event, as a CLI would.
func (s scene) event(name, message string) (answer hookAnswer) {
	s.Helper()
	input, err := json.Marshal(map[string]string{"hook_event_name": name, "session_id": "../one", "cwd": s.path("repo"), "last_assistant_message": message})
	s.check(err)
	s.check(os.WriteFile(s.path("event"), input, 0o644))
	if out := s.sh(`belay hook run <"$WORK/event"`); out != "" {
		s.check(json.Unmarshal([]byte(out), &answer))
	}
	return answer
}

// turn is a prompt, the agent's shell commands and a stop, which must be blocked just if want is a pattern for its reason.
func (s scene) turn(script, message, want string) {
	s.Helper()
	s.event("UserPromptSubmit", "")
	s.stop(script, message, want)
}

func (s scene) stop(script, message, want string) {
	s.Helper()
	s.sh(script)
	answer := s.event("Stop", message)
	if (answer.Decision == "block") != (want != "") || answer.SystemMessage != "" {
		s.Fatalf("after %q the hook answered %+v, want a block for %q", script, answer, want)
	}
	s.matches(answer.Reason, want)
}

func TestHookBlocksOnceForEachState(t *testing.T) {
	s := newScene(t, "")
	s.turn("echo one >a", "Written.", `\?\? a\n`)
	s.stop("true", "You asked me not to commit yet.", "")
	s.turn("true", "It prints one.", "")
	s.sh("echo by the user >>a")
	s.turn("true", "It still does.", "")
	s.turn("echo two >b", "Which name do you prefer?", "")
	s.turn("true", "Then it stays.", `(?s)\?\? a\n.*\?\? b\n`)
	s.stop("git add a b; git commit -qm work", "Committed.", "")
	s.turn("echo three >c; git stash -qu", "Put away.", "Left in the stash")
}

func TestHookNeverTrapsAnAgentThatKeepsChangingThings(t *testing.T) {
	s := newScene(t, "")
	s.turn("echo 1 >>log", "Done.", "log")
	s.stop("echo 2 >>log", "Done.", "log")
	s.stop("echo 3 >>log", "Done.", "")
}

func TestHookLeavesTheUsersEditsTheirs(t *testing.T) {
	s := newScene(t, "")
	s.sh("echo mine >>README.md")
	s.turn("echo one >a", "Written.", `Not committed:\n  \?\? a\n\n`)
	s.sh("git add a; git commit -qm 'By the user'; echo mine >>a; echo mine >b")
	s.turn("echo two >c; git add c; git commit -qm work", "Committed.", "")

	s.event("UserPromptSubmit", "")
	s.sh("git checkout -q README.md")
	notice := s.event("Stop", "Tidied up.").SystemMessage
	s.matches(notice, `your uncommitted edits to README.md were reverted.*belay undo`)
	s.prints(regexp.MustCompile(`git --git-dir.*`).FindString(notice), "readme\nmine\n")
	ref := regexp.MustCompile(`refs/[^\s:]+`).FindString(notice)
	s.prints("belay salvage restore "+ref+" >&2; cat README.md", "readme\nmine\n")
	s.matches(s.sh("belay salvage list --all"), ref)
}

func TestHookTellsOfEditsLostInALeftoverOrAnInterruptedTurn(t *testing.T) {
	s := newScene(t, "")
	s.turn("echo agent >a", "Written.", "a")
	s.sh("echo mine >>a")
	s.event("UserPromptSubmit", "")
	s.sh("rm a")
	s.matches(s.event("Stop", "Tidied up.").SystemMessage, `your uncommitted edits to a were`)

	s.sh("echo mine >>README.md")
	s.event("UserPromptSubmit", "")
	s.sh("git checkout -q README.md")
	s.matches(s.event("UserPromptSubmit", "").SystemMessage, `your uncommitted edits to README.md were`)
}

func TestHookAsksForNoPushOfRejectedCommits(t *testing.T) {
	s := newScene(t, "git commit -q --allow-empty -m turn; echo $BELAY_TURN >f; git add f; git commit -qm work; echo TASK_DONE")
	s.sh(`git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main; belay require-committed pushed
		belay review gate --command 'cat >/dev/null; echo "{\"verdict\": \"request_changes\", \"summary\": \"No.\", \"findings\": []}"'; belay review gate --disable
		! belay do --review --require-committed=committed it`)
	s.turn("git commit -q --allow-empty -m more", "Committed.", "")
}

func TestHookAsksForAPushOnlyWithoutTheGate(t *testing.T) {
	s := newScene(t, "")
	s.sh("git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main; belay require-committed pushed")
	s.turn("git commit -q --allow-empty -m work", "Committed.", "Not pushed to origin/main")
	s.stop("git push -q; belay review gate --enable", "Pushed.", "")
	s.turn("git commit -q --allow-empty -m more", "Committed.", "")
}

func TestAFaultNeverBlocksTheConversation(t *testing.T) {
	s := newScene(t, "")
	for _, input := range []string{"", "not json", `{"hook_event_name": "Stop"}`} {
		s.matches(s.sh("printf %s '"+input+"' | belay hook run"), `^\{"systemMessage":"belay did not check this turn`)
	}
	s.stop("echo one >a", "No prompt came first.", "")
	for _, damage := range []string{`for f in "$HOME"/.cache/belay/hooks/*; do echo '{' >$f; done`, "echo broken >.git/index"} {
		s.event("UserPromptSubmit", "")
		s.sh("echo more >>a; " + damage)
		if answer := s.event("Stop", "Done."); answer.Decision != "" || answer.SystemMessage == "" {
			t.Errorf("after %s the hook answered %+v", damage, answer)
		}
	}
	s.sh("rm -rf .git")
	s.turn("echo two >b", "No repository.", "")
}

func TestInstallingHooksKeepsTheUsersSettings(t *testing.T) {
	const own = "{\n    \"model\": \"opus\",\n    \"hooks\": {\n        \"Stop\": [\n            {\n                \"hooks\": [\n                    {\n" +
		"                        \"type\": \"command\",\n                        \"command\": \"say 'a < b' && belay status\"\n                    }\n                ]\n            }\n        ]\n    },\n    \"cleanupPeriodDays\": 1e2\n}\n"
	s := newScene(t, "")
	s.check(os.WriteFile(s.path("own.json"), []byte(own), 0o640))
	s.sh(`cd; mkdir .claude; cp -p own.json dotfile.json; ln -s ../dotfile.json .claude/settings.json
		belay hook install claudecode; cp dotfile.json once.json
		belay hook install claudecode | grep already; cmp dotfile.json once.json`)
	s.prints(`cd; grep -c 'belay hook run' dotfile.json; stat -c %a dotfile.json; readlink .claude/settings.json`, "2\n640\n../dotfile.json\n")
	s.sh(`cd; belay hook uninstall claudecode; cmp dotfile.json own.json; belay hook uninstall claudecode | grep 'no hook'`)

	s.sh(`cd; { printf '\357\273\277'; sed 's/$/\r/' own.json; } >dotfile.json; belay hook install claudecode; tr -d '\r' <dotfile.json | cmp - once.json`)

	for content, cause := range map[string]string{`{\n"a": 1,\n}`: "line 3 is not JSON", `{"hooks": []}`: "line 1 has a JSON array"} {
		_, stderr := s.start(`cd; printf '` + content + `' | tee kept.json >dotfile.json; belay hook install claudecode`).exits(2)
		s.matches(stderr, cause+".*nothing was changed")
		s.sh("cd; cmp dotfile.json kept.json")
	}
	s.prints(`cd; belay hook install codex >/dev/null; belay hook uninstall codex >/dev/null; cat .codex/hooks.json`, "{}\n")
	_, stderr := s.start("belay hook install gemini").exits(2)
	s.matches(stderr, "belay wrap")
}
