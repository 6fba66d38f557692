package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// addExamples gives each command below root its lines from [examples].
func addExamples(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if own := examples[strings.TrimPrefix(cmd.CommandPath(), "belay ")]; own != nil {
			cmd.Example = "  " + strings.Join(own, "\n  ")
		}
		addExamples(cmd)
	}
}

// examples has those of every command, by its name. The manual's tests parse each one.
var examples = map[string][]string{
	"config export":    {"belay config export settings.yaml", "belay config export belay.yaml"},
	"config get":       {"belay config get check.command"},
	"config import":    {"belay config import settings.yaml --dry-run"},
	"config set":       {`belay config set workspace.setup "npm ci"`, `belay config set workspace.setup ""`},
	"config show":      {"belay config show"},
	"cost":             {"belay cost"},
	"decision list":    {"belay decision list"},
	"decision resolve": {"belay decision resolve 1 recover"},
	"decision show":    {"belay decision show 1"},
	"deinit":           {"belay deinit --dry-run", "belay deinit --bundle ../work.bundle"},
	"demo":             {"belay demo", "belay demo --ui"},
	"diff":             {"belay diff", "belay diff --run 2 --stat"},
	"do": {
		`belay do "fix the flaky test"`,
		`belay do --review --check 'make test' "add a --verbose flag"`,
		"gh issue view 12 | belay do",
	},
	"doctor":         {"belay doctor"},
	"events":         {"belay events --follow"},
	"feature list":   {"belay feature list"},
	"feature new":    {`belay feature new search --task "Index the titles" --task "Add the search box"`},
	"feature pr":     {"belay feature pr search"},
	"feature remove": {"belay feature remove search"},
	"history":        {"belay history"},
	"hook install":   {"belay hook install claudecode", "belay hook install codex --save-only"},
	"hook run":       {"belay hook run <event.json"},
	"hook uninstall": {"belay hook uninstall codex"},
	"init": {
		"belay init",
		`belay init "Port the parser to Go" --provider codex`,
		"belay init --command ./my-agent.sh",
		"belay init --provider acp --command 'my-agent --acp'",
	},
	"mcp":               {"claude mcp add belay -- belay mcp"},
	"plan":              {`belay plan "Port the parser to Go"`, "belay plan --dry-run --json >plan.json"},
	"redo":              {"belay redo --dry-run", "belay redo"},
	"report":            {`belay report >>"$GITHUB_STEP_SUMMARY"`},
	"require-check":     {"belay require-check 'go test ./...' --timeout 10m"},
	"require-committed": {"belay require-committed pushed"},
	"review add": {
		`belay review add security --provider codex --paths auth/,'*.sql' --instructions "Look only for security holes."`,
	},
	"review approve": {"belay review approve 3 --dry-run", `belay review approve 3 --reason "It is a test key."`},
	"review gate": {
		"belay review gate --enable",
		"belay review gate --enable --provider codex --mode block",
		`belay review gate --instructions "Reject changes to migrations/."`,
	},
	"review remove":   {"belay review remove security"},
	"review retry":    {"belay review retry 3"},
	"run":             {"belay run", "belay run --require-committed=pushed --cost-limit 20", "belay run -j 4 --pr"},
	"salvage drop":    {"belay salvage drop 4daf05"},
	"salvage list":    {"belay salvage list --all"},
	"salvage now":     {"belay salvage now"},
	"salvage push":    {"belay salvage push 4daf05"},
	"salvage restore": {"belay salvage restore 4daf05", "belay salvage restore 4daf05 --branch rescue"},
	"salvage show":    {"belay salvage show 4daf05"},
	"sandbox image":   {"belay sandbox image", "belay sandbox image --from my-toolchain:1 --tag my-agent:1"},
	"status":          {"belay status", "belay status --json"},
	"stop":            {"belay stop", "belay stop --after-task"},
	"task add": {
		`belay task add "Fix the flaky login test"`,
		`belay task add "Document it" --depends-on 1 --desc-file notes.md`,
	},
	"task diff":   {"belay task diff 3", "belay task diff 3 --stat"},
	"task disown": {"belay task disown 3 notes.txt"},
	"task done":   {"belay task done 3 --commit HEAD"},
	"task edit":   {"belay task edit 3 --priority 1", `belay task edit 3 --check "make docs"`},
	"task import": {
		"belay task import TODO.md --dry-run",
		"gh issue list --json number,title,body | belay task import -",
		"belay -C ../other task list --json | belay task import -",
	},
	"task list":       {"belay task list"},
	"task log":        {"belay task log 3", "belay task log 3 --follow"},
	"task pr":         {"belay task pr 3"},
	"task provenance": {"belay task provenance 3 --prompts"},
	"task remove":     {"belay task remove 3"},
	"task replay":     {"belay task replay 3 --model claude-sonnet-5"},
	"task reproduce": {
		"belay task reproduce 3",
		"belay task reproduce 3 --runs 5 --model claude-sonnet-5",
		"belay task reproduce --all",
	},
	"task reproductions": {"belay task reproductions 3"},
	"task reset":         {"belay task reset 3", "belay task reset --failed"},
	"task set-aside":     {"belay task set-aside 3"},
	"task show":          {"belay task show 3"},
	"task skip":          {"belay task skip 3"},
	"task stop":          {"belay task stop 3"},
	"task tell": {
		`belay task tell 3 "Use the existing retry helper"`,
		`go test ./... 2>&1 | belay task tell 3 "Fix this" -`,
		`belay task tell 3 -- "--force is not an option"`,
	},
	"test":         {"belay test"},
	"token create": {"belay token create --role viewer --name grafana"},
	"token list":   {"belay token list"},
	"token revoke": {"belay token revoke 1"},
	"trust":        {"belay trust --dry-run", "belay trust"},
	"ui": {
		"belay ui",
		"belay ui ~/src/api ~/src/web",
		"belay ui --addr :8443 --host belay.example.com --tls-cert cert.pem --tls-key key.pem",
	},
	"undo":           {"belay undo --dry-run", "belay undo", "belay undo --task 3"},
	"vault list":     {"belay vault list"},
	"vault prune":    {"belay vault prune"},
	"vault restore":  {"belay vault restore ~/src/api", "belay vault restore /tmp/copy --from ~/src/api"},
	"version":        {"belay version --json"},
	"watch":          {"belay watch", "belay watch --once --merge --label agent"},
	"worker":         {"belay worker --blob-url s3://belay --concurrency 8"},
	"worktree list":  {"belay worktree list"},
	"worktree prune": {"belay worktree prune"},
	"wrap":           {"belay wrap -- claude", "belay wrap --review --check 'make test' -- codex"},
}
