package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/cli"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/engines"
	"github.com/belay-run/belay/internal/testkit/forgetest"
	"github.com/belay-run/belay/internal/testkit/modelserver"
)

// unpinned has the commands and routes without a golden file, each with the reason.
var unpinned = map[string]string{
	"cli demo":          "It prints a transcript for people, also with --json.",
	"cli hook run":      "It answers in the format of the agent's CLI, which the hook tests hold it to.",
	"cli mcp":           "It serves a protocol, and each of its tools has a golden file.",
	"cli sandbox image": "It needs a container engine and a base image.",
	"cli worker":        "It prints no JSON.",
	"api GET /stream":   "It sends server-sent events, which only say that something has changed.",
}

// sandboxed has the sources that only a machine with bubblewrap can sample.
var sandboxed = []string{
	"cli task reproduce", "cli task reproduce --all", "cli task reproductions",
	"api POST /tasks/{id}/reproduce", "api GET /tasks/{id}/reproductions", "api GET /reproductions/{id}",
	"api GET /reproductions/{id}/transcript",
}

// TestJSONShapes takes one project through the states that make optional keys appear, and holds
// all the JSON of the command line, the hub, the MCP server and the notices against golden files.
func TestJSONShapes(t *testing.T) {
	r := newRecorder(newScene(t, ""))
	r.setUp()
	r.editTasks()
	r.runToAFailure()
	r.pauseAndDecide()
	r.saveInPart()
	r.passTheGate()
	r.overruleInTheHub()
	r.useWorktrees()
	r.runInTheBackground()
	r.talkToATask()
	r.doOneThing()
	r.trustTheTeam()
	r.watch(t)
	t.Run("sandboxed", func(t *testing.T) {
		engines.RequireBubblewrap(t)
		r.in(t).reproduce()
	})
	r.leave()

	r.shapes.compare(t)
	r.requireGoldens()
}

// recorder drives a project through each front end, and records the shapes of the answers.
type recorder struct {
	scene
	shapes shapes
	hub    *served
	tools  *mcp.ClientSession
	// offered has every command, route and tool that belay says it has.
	offered []string
}

func newRecorder(s scene) recorder {
	// This keeps the ordinary belay in the full suite, where serve would give each of the many commands the race detector.
	s.check(os.Symlink(filepath.Join(binDir, "belay"), s.path("bin/belay")))
	r := recorder{scene: s, shapes: shapes{}, hub: s.serve(""), offered: commandsBelow(cli.Root())}
	r.check(r.shapes.record("cli ui", s.sh("cat $WORK/hub.json")))

	var description struct{ Paths map[string]jsonObject }
	r.check(json.Unmarshal([]byte(r.hub.gives("GET /api/openapi.json", "", http.StatusOK, "")), &description))
	for path, methods := range description.Paths {
		for method := range methods {
			r.offered = append(r.offered, "api "+strings.ToUpper(method)+" "+strings.TrimPrefix(path, "/api"))
		}
	}

	var err error
	r.tools, err = mcp.NewClient(&mcp.Implementation{Name: "story"}, nil).Connect(s.Context(), &mcp.CommandTransport{Command: s.command("exec belay mcp")}, nil)
	r.check(err)
	for tool, err := range r.tools.Tools(s.Context(), nil) {
		r.check(err)
		r.offered = append(r.offered, "mcp "+tool.Name)
	}
	return r
}

// commandsBelow returns the source of each command that is not just a group of others.
func commandsBelow(cmd *cobra.Command) (sources []string) {
	if !cmd.HasSubCommands() {
		return []string{sourceOf(cmd)}
	}
	for _, below := range cmd.Commands() {
		sources = append(sources, commandsBelow(below)...)
	}
	return sources
}

func sourceOf(cmd *cobra.Command) string {
	return "cli" + strings.TrimPrefix(cmd.CommandPath(), "belay")
}

// in returns a recorder whose failures are those of a subtest.
func (r recorder) in(t *testing.T) recorder {
	hub := *r.hub
	r.T, hub.T, r.hub = t, t, &hub
	return r
}

// requireGoldens fails for what belay offers and nothing pins, and for a golden file that nothing checks.
func (r recorder) requireGoldens() {
	checked := slices.Concat(slices.Collect(maps.Keys(r.shapes)), sandboxed)
	for _, source := range r.offered {
		if !slices.Contains(checked, source) && unpinned[source] == "" {
			r.Errorf("%s has no golden file; call it in TestJSONShapes, or give a reason in unpinned", source)
		}
	}
	for source := range unpinned {
		if slices.Contains(checked, source) || !slices.Contains(r.offered, source) {
			r.Errorf("%s is pinned or gone; take it out of unpinned", source)
		}
	}
	files, err := filepath.Glob(filepath.Join(goldenDir, "*", "*"))
	r.check(err)
	for _, file := range files {
		if !slices.ContainsFunc(checked, func(source string) bool { return goldenFile(source) == file }) {
			r.Errorf("nothing is compared with %s; restore what it pinned, or delete it", file)
		}
	}
}

// belay runs a command with --json, which must exit with code, and returns what it printed.
func (r recorder) belay(code int, args string) string {
	r.Helper()
	cmd, _, err := cli.Root().Find(strings.Fields(args))
	r.check(err)
	source := sourceOf(cmd)
	// These flags make a command print another kind of value.
	if strings.Contains(args, "--detach") {
		source += " --detach"
	} else if strings.HasPrefix(args, "task reproduce --all") {
		source += " --all"
	}
	stdout, _ := r.start("belay --json " + args).exits(code)
	r.check(r.shapes.record(source, stdout))
	return stdout
}

// each runs commands that must succeed.
func (r recorder) each(commands ...string) {
	r.Helper()
	for _, args := range commands {
		r.belay(0, args)
	}
}

var idInPath = regexp.MustCompile(`/\d+`)

// api sends a request that must succeed, such as "GET /tasks/1", and returns the answer.
func (r recorder) api(route, body string) string {
	r.Helper()
	answer := r.hub.gives(strings.Replace(route, " ", " /api", 1), body, http.StatusOK, "")
	route, _, _ = strings.Cut(route, "?")
	route = strings.Replace(route, "/reviewers/third", "/reviewers/{name}", 1)
	r.check(r.shapes.record("api "+idInPath.ReplaceAllString(route, "/{id}"), answer))
	return answer
}

// call calls an MCP tool, which must succeed.
func (r recorder) call(tool, arguments string) {
	r.Helper()
	result, err := r.tools.CallTool(r.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	r.check(err)
	answer := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		r.Fatalf("%s failed: %s", tool, answer)
	}
	r.check(r.shapes.record("mcp "+tool, answer))
}

// look records all that shows the project as a whole.
func (r recorder) look() {
	r.Helper()
	r.each("status", "task list", "decision list", "salvage list", "worktree list", "feature list", "token list", "cost")
	for _, path := range []string{"projects", "status", "tasks", "decisions", "saved", "features", "tokens", "cost", "attempts", "events?limit=1000"} {
		r.api("GET /"+path, "")
	}
	for _, tool := range []string{"get_status", "list_tasks", "list_events", "list_decisions", "list_saved_work", "list_agent_local_commits"} {
		r.call(tool, "{}")
	}
}

// lookAt records all that shows a task that has run.
func (r recorder) lookAt(id string) {
	r.Helper()
	r.each("task show "+id, "task diff "+id, "task log "+id, "task provenance "+id)
	for _, path := range []string{"", "/diff", "/transcript", "/provenance"} {
		r.api("GET /tasks/"+id+path, "")
	}
	r.call("get_task", `{"task_id": `+id+`}`)
}

// idOf returns the id in a JSON object.
func (r recorder) idOf(object string) string {
	r.Helper()
	var named struct{ ID json.Number }
	r.check(json.Unmarshal([]byte(object), &named))
	return named.ID.String()
}

// addTask adds a task for which the agent runs a script, and returns its id.
func (r recorder) addTask(script, flags string) string {
	r.Helper()
	id := r.idOf(r.belay(0, "task add 'Another task' "+flags))
	r.write("task-"+id, script)
	return id
}

// openDecision returns the id of the one open decision.
func (r recorder) openDecision() string {
	r.Helper()
	var open []json.RawMessage
	if r.decode("belay decision list --json", &open); len(open) != 1 {
		r.Fatalf("%d decisions are open, want 1", len(open))
	}
	return r.idOf(string(open[0]))
}

// awaitExit waits for the end of a process that an answer names, so that the next step finds the project at rest.
func (r recorder) awaitExit(answer string) {
	r.Helper()
	var launched struct{ PID int }
	r.check(json.Unmarshal([]byte(answer), &launched))
	r.await(fmt.Sprintf(`! grep -qs '^State:.[^Z]' /proc/%d/status && ! belay status --json | grep -q '"state": "running"'`, launched.PID))
}

func (r recorder) write(name, content string) {
	r.Helper()
	r.check(os.WriteFile(r.path(name), []byte(content), 0o644))
}

// These are the scripts of the agent, and the answers of the reviewer.
const (
	commitsWork  = `echo work >"file-$BELAY_TASK_ID"; git add "file-$BELAY_TASK_ID"; git commit -qm work --allow-empty; echo TASK_DONE`
	pushesBinary = `printf '\0' >"binary-$BELAY_TASK_ID"; git add .; ` + commitsWork + `; git push -q origin HEAD >&2 || true`
	leavesWork   = `git commit -qm start --allow-empty; echo half >"half-$BELAY_TASK_ID"; echo TASK_DONE`
	approval     = `{"verdict": "approve", "summary": "Fine.", "findings": []}`
	rejection    = `{"verdict": "request_changes", "summary": "No.", "findings": [{"severity": "major", "file": "a", "line": 1, "message": "Wrong."}]}`
)

// setUp records the project while every list is empty, and then its settings and tokens.
func (r recorder) setUp() {
	r.sh(`git init -q --bare -b main $WORK/remote.git; git remote add origin $WORK/remote.git; git push -qu origin main`)
	r.each("task remove 1", "version", "worktree prune", "salvage now", "require-check", "review gate", "config export")
	r.look()
	r.call("salvage_now", "{}")
	r.call("salvage_agent_commits", "{}")

	r.each(`init --command 'sh -e $WORK/task-$BELAY_TASK_ID'`, "require-committed", "require-committed committed", "require-check true", "test",
		`config set notify.command 'cat >>$WORK/notices'`, "config set effort low", "config set model small",
		"config get provider", "config show", "config export $WORK/settings",
		"config import $WORK/settings", "config set notify.command true", "config import $WORK/settings --dry-run", "config import $WORK/settings",
		"hook install claudecode", "hook uninstall claudecode", "doctor",
		"token create --role viewer --name kept", "token create --role admin", "token revoke 2")
	r.api("GET /settings", "")
	r.api("PATCH /settings", `{"max_concurrent_tasks": 2}`)
	r.api("PATCH /options", `{"committed": true}`)
	r.api("DELETE /tokens/"+r.idOf(r.api("POST /tokens", `{"role": "operator"}`)), "")
	r.check(r.shapes.record("api problem", r.hub.gives("GET /api/tasks/99", "", http.StatusNotFound, "")))
	r.check(r.shapes.record("api problem", r.hub.gives("POST /api/run", `{"jobs": -1}`, http.StatusUnprocessableEntity, "")))
}

// editTasks fails a run for want of a plan, and then makes tasks in each way. It leaves none of them pending.
func (r recorder) editTasks() {
	r.sh(`belay init 'A goal' --command 'cat $WORK/plan'; echo nonsense >$WORK/plan`)
	r.belay(1, "run")
	r.each("status", "report")
	r.write("plan", `{"tasks": [{"title": "One", "description": "First."}, {"title": "Two", "description": "Second.", "depends_on": [1]}]}`)
	r.write("list.md", "- [x] Finished\n- [ ] Imported\n- No task, since it has no box\n")
	r.each("plan --dry-run", "plan", "task import $WORK/list.md", "task import $WORK/plan --as json --dry-run",
		"task edit 4 --depends-on 2 --check true", "task reset 4 --note 'Try again.'", "task show 4", "task skip 4")
	id := r.idOf(r.api("POST /tasks", `{"title": "From the hub", "depends_on": [2]}`))
	r.api("PATCH /tasks/"+id, `{"priority": 1}`)
	r.api("POST /tasks/"+id+"/reset", `{"note": "Try again."}`)
	r.api("POST /tasks/"+id+"/skip", "")
	r.each("task done 2 --commit HEAD", "task remove 3", `init --command 'sh -e $WORK/task-$BELAY_TASK_ID'`)
}

// runToAFailure leaves a done task with a cost, a failed task, and a pending one that waits for it.
// It also replays the first one's prompt to a scripted model.
func (r recorder) runToAFailure() {
	done := r.addTask(commitsWork, "")
	failed := r.addTask("echo TASK_FAILED", "--depends-on "+done)
	r.addTask(commitsWork, "--depends-on "+failed)
	r.belay(1, "run")
	billed, err := task.ParseID(done)
	r.check(err)
	r.bill(billed, 0.25)
	r.each("report")
	r.lookAt(done)
	r.lookAt(failed)

	model := modelserver.Start([]modelserver.Step{{Text: "TASK_DONE"}})
	defer model.Close()
	r.env = append(slices.Clone(r.env), "ANTHROPIC_API_KEY=dummy-key")
	r.each("config set anthropic.base_url "+model.URL, "task replay "+done+" --provider anthropic --model claude-sonnet-5")
}

// pauseAndDecide pauses runs on uncommitted work, answers for it in each front end, and moves what was saved of it.
func (r recorder) pauseAndDecide() {
	unfinished := r.addTask(leavesWork, "")
	r.belay(3, "run --max-failures 1 --require-committed=pushed")
	r.each("report", "require-committed committed")
	r.look()
	r.lookAt(unfinished)

	id := r.openDecision()
	ref := strings.TrimSpace(r.sh(`git vault for-each-ref --count=1 --format='%(refname)' refs/belay/recovered`))
	r.each("decision show "+id, "salvage show "+ref, "salvage list --all", "salvage now", "salvage push "+ref, "salvage restore "+ref+" --branch restored")
	r.api("GET /decisions/"+id, "")
	r.api("GET /decisions/"+id+"/diff", "")
	r.api("GET /saved/diff?ref="+ref, "")
	r.api("POST /saved/restore", `{"ref": "`+ref+`", "branch": "restored-too"}`)
	r.call("get_decision", `{"id": `+id+`}`)
	r.call("salvage_now", "{}")
	r.call("salvage_agent_commits", `{"salvage_uncommitted": true}`)
	r.each("decision resolve "+id+" retry", "decision show "+id)
	r.api("GET /decisions/"+id, "")
	r.call("get_decision", `{"id": `+id+`}`)

	r.belay(3, "run --max-failures 1")
	r.api("POST /decisions/"+r.openDecision()+"/resolve", `{"answer": "retry"}`)
	r.belay(3, "run --max-failures 1")
	r.call("resolve_decision", `{"id": `+r.openDecision()+`, "answer": "retry"}`)
	r.belay(3, "run --max-failures 1")
	r.each("undo --dry-run", "history", "vault list", "vault prune")
	r.api("GET /tasks/"+unfinished+"/uncommitted", "")
	r.api("POST /tasks/"+unfinished+"/disown", `{"paths": ["half-`+unfinished+`"]}`)
	r.sh("git clean -qf")
	r.belay(3, "run --max-failures 1")
	r.each("task disown "+unfinished+" half-"+unfinished, "task set-aside "+unfinished, "task skip "+unfinished)
	r.sh("git clean -qf")
	r.api("POST /undo", `{"dry_run": true}`)
	r.api("POST /undo", `{"force": true}`)
	r.api("POST /redo", "")
	r.each("undo --force", "redo", "vault restore ../restored")
	r.each("salvage restore "+ref, "salvage drop "+ref)
	r.sh("git clean -qf; git push -q")
}

// saveInPart makes a snapshot that lacks a large file, and fails to push it.
func (r recorder) saveInPart() {
	r.sh(`belay config set salvage.max_file_size 1KiB; seq 1000 >large; echo small >small
		git commit -qm unpushed --allow-empty; git config remote.origin.pushurl $WORK/absent.git`)
	var saved []struct{ Ref string }
	r.check(json.Unmarshal([]byte(r.belay(1, "salvage now")), &saved))
	r.call("salvage_now", "{}")
	r.each("salvage show " + saved[0].Ref)
	r.belay(1, "salvage push "+saved[0].Ref)
	r.sh(`belay config set salvage.max_file_size ''; git config --unset remote.origin.pushurl; git clean -qf; git push -q`)
}

// passTheGate has a push held by a rejection and delivered by an overrule, and another delivered by a second review.
func (r recorder) passTheGate() {
	r.each(`review gate --enable --mode block --command 'cat $WORK/verdict'`)
	r.api("PATCH /review-gate", `{"instructions": "Be strict."}`)
	r.write("verdict", rejection)
	rejected := r.addTask(pushesBinary, "")
	r.belay(1, "run --task "+rejected)
	r.each("report")
	r.look()
	r.lookAt(rejected)
	r.each("review approve "+rejected+" --reason 'It is right.'", "report")
	r.lookAt(rejected)

	r.write("verdict", "no verdict")
	unreviewed := r.addTask(pushesBinary, "")
	r.belay(1, "run --task "+unreviewed)
	r.lookAt(unreviewed)
	r.write("verdict", approval)
	r.each("review retry " + unreviewed)
}

// overruleInTheHub repeats a review that gave no verdict, and overrules the rejection that follows.
func (r recorder) overruleInTheHub() {
	r.write("verdict", "no verdict")
	id := r.addTask(commitsWork, "")
	r.belay(1, "run --task "+id)
	r.write("verdict", rejection)
	r.awaitExit(r.api("POST /tasks/"+id+"/review/retry", ""))
	r.api("GET /tasks/"+id+"/outgoing", "")
	r.api("GET /needs", "")
	r.awaitExit(r.api("POST /tasks/"+id+"/review/approve", `{"reason": "It is right."}`))
	r.api("POST /reviewers", `{"name": "third", "command": "true", "paths": ["docs"]}`)
	r.api("DELETE /reviewers/third", "")
	for _, path := range []string{"runs/1", "runs/1/diff", "report", "history"} {
		r.api("GET /"+path, "")
	}
	r.each("review add second --command true --paths docs --instructions Read.", "review remove second", "review gate --disable")
	r.sh("git push -q")
}

// useWorktrees runs tasks in worktrees and in a feature, and proposes their work to a stand-in for GitHub.
func (r recorder) useWorktrees() {
	forge := httptest.NewServer(&standIn{dir: r.work})
	defer forge.Close()
	r.env = append(slices.Clone(r.env), "GH_ENTERPRISE_TOKEN="+standInToken)
	r.each("config set forge.url "+forge.URL, "config set forge.kind github")

	done := r.addTask(commitsWork, "")
	r.each("run -j 2 --task "+done, "task pr "+done)
	r.lookAt(done)
	r.sh("git push -q")
	r.each("run --pr --task " + r.addTask(commitsWork, ""))

	unfinished := r.addTask(leavesWork, "")
	r.belay(3, "run -j 2 --max-failures 1 --task "+unfinished)
	r.write("task-1", commitsWork)
	r.each("feature new search --task 'Index the titles'")
	var features []struct{ Path string }
	r.decode("belay feature list --json", &features)
	r.each("run -C "+features[0].Path, "feature pr search")
	r.sh("echo draft >" + features[0].Path + "/draft")
	r.look()
	r.each("worktree prune", "feature remove search")
	r.each("task skip "+unfinished, "worktree prune")
}

// runInTheBackground looks at a run while its agent is at work, and stops it from the command line and from the hub.
func (r recorder) runInTheBackground() {
	id := r.addTask(`echo draft >draft; touch "$WORK/at-work"; `+untilGo, "")
	launched := r.belay(0, "run --detach --executor host --task "+id)
	r.await("rm $WORK/at-work 2>/dev/null")
	r.look()
	r.each("report", "stop")
	r.awaitExit(launched)

	launched = r.api("POST /run", `{"task": `+id+`}`)
	r.await("rm $WORK/at-work 2>/dev/null")
	r.api("POST /run/stop", "")
	r.awaitExit(launched)
	r.api("POST /tasks/"+id+"/set-aside", "")
	r.each("task skip " + id)
}

// talkToATask has a task ask, and then answers, stops, follows up and undoes it.
func (r recorder) talkToATask() {
	id := r.addTask(`case $BELAY_ATTEMPT in 1) echo 'Which?'; echo TASK_QUESTION; exit ;; 2|3|4) touch "$WORK/at-work"; `+untilGo+` ;; esac; `+commitsWork, "")
	r.belay(3, "run --task "+id)
	r.each("report", "task tell "+id+" This")
	r.look()
	for _, stop := range []func(){
		func() { r.each("task stop " + id) }, func() { r.call("stop", `{"task_id": `+id+`}`) }, func() { r.api("POST /tasks/"+id+"/stop", "") },
	} {
		launched := r.belay(0, "run --detach --task "+id)
		r.await("rm $WORK/at-work 2>/dev/null")
		r.call("tell", `{"task_id": `+id+`, "text": "Go on"}`)
		r.await("rm $WORK/at-work 2>/dev/null")
		stop()
		r.awaitExit(launched)
	}
	r.call("stop", "{}")
	r.api("POST /tasks/"+id+"/tell", `{"message": "Finish"}`)
	r.each("run --task "+id, "diff", "diff --stat", "task diff --stat "+id, "task log --follow "+id)
	r.lookAt(id)
	r.call("undo", `{"task_id": `+id+`}`)
}

// watch follows a pull request whose task waits, in a clone of its own.
func (r recorder) watch(t *testing.T) {
	t.Run("watch", func(t *testing.T) {
		s := teamOf(sceneOf(t, teamAgent), forgetest.StartGitHub(t))
		r.scene = s.scene
		s.labelled("Add search", "")
		r.each("watch --once --merge")
		s.Comment(forgetest.Writer, s.pull().Number, "More")
		s.sh("touch $WORK/reject")
		r.belay(1, "watch --once")
	})
}

// trustTheTeam commits a team's file for the time of one command.
func (r recorder) trustTheTeam() {
	r.sh("echo 'workspace.setup: true' >belay.yaml; git add belay.yaml; git commit -qm team belay.yaml")
	r.each("trust")
	r.sh("git rm -q belay.yaml; git commit -qm 'No team' belay.yaml")
}

// doOneThing runs the commands that make their own task.
func (r recorder) doOneThing() {
	r.each("wrap -- git commit -qm wrapped --allow-empty", "do --command '"+commitsWork+"' 'One thing'")
	r.awaitExit(r.belay(0, "do --detach --command 'echo TASK_DONE' 'Nothing'"))
	r.look()
}

// reproduce works in a feature, so that --all has one task and the other shapes are the same where it is skipped.
func (r recorder) reproduce() {
	var feature struct{ Path string }
	r.decode("belay feature new again --json --task 'Do it again'", &feature)
	var projects []struct{ Key string }
	r.check(json.Unmarshal([]byte(r.hub.gives("GET /api/projects", "", http.StatusOK, "")), &projects))
	there, query := " -C "+feature.Path, "?project="+projects[1].Key
	r.sh(`belay init --command 'echo work >file; git add file; git commit -qm work; echo TASK_DONE'` + there + "; belay run" + there)

	r.each("task reproductions 1"+there, "task reproduce --all"+there,
		`task reproduce 1 --runs 2 --command 'echo other >file; git add file; git commit -qm other; echo TASK_DONE'`+there,
		"task reproductions 1"+there)
	r.api("POST /tasks/1/reproduce"+query, "")
	r.api("GET /tasks/1/reproductions"+query, "")
	r.api("GET /reproductions/2"+query, "")
	r.api("GET /reproductions/2/transcript"+query, "")
	r.sh("belay feature remove again")
}

// leave records the journal and the notices of the whole story, and removes belay from the project.
func (r recorder) leave() {
	r.check(r.tools.Close())
	r.hub.end()
	r.each("events", "deinit --dry-run", "deinit --bundle $WORK/work.bundle")
	r.check(r.shapes.record("notify command", r.sh("cat $WORK/notices")))
}
