package soak

// untidily is shell that may call testdata/untidy.
func untidily(script string) string { return `. "$STAGE/untidy"; ` + script }

// meanwhile is a step that nothing interrupts. It prepares the next one, or checks what the last one has left.
func meanwhile(script string) step { return step{script: untidily(script)}.asPrelude() }

// oneTurn is set-up for one task, whose agent runs turn. Without the fence, the user's other worktree is the agent's to destroy.
func oneTurn(turn string) string {
	return `belay config set fence.enabled false; tasks 'It wrecks'; echo '` + untidily(turn) + `' >"$STAGE/turn"`
}

// undone is belay undo, which is given until it is complete.
var undone = belay("undo").unless(untidily("task_is undone && ! cut_off"))

// rescues are the commands that work from the vault, or on it. Each must leave an untidy repository exactly as a picture has it.
var rescues = []scenario{
	{
		name: "undo", setUp: oneTurn(`write work; commit; wreck; echo new >task-1/.env; git branch stray`),
		steps: []step{
			meanwhile("untidy; remember before; belay run; remember after"),
			undone,
			meanwhile("as before; task_is undone; " + nothingToDecide),
			{script: untidily("if cut_off; then exec belay undo; fi; exec belay redo"), until: untidily("task_is done && ! cut_off")},
		},
		ends: "done", holds: untidily("as after; ! cut_off"),
	}, {
		name: "undo-git-dir", setUp: oneTurn(`rm -rf .git .env notes; git init -q --template=`),
		steps: []step{meanwhile("untidy; remember before; exec belay run").exiting(3), undone},
		ends:  "undone", holds: untidily("as before; " + nothingToDecide + "; ! cut_off"),
	}, {
		// Where undo has finished the recover, the decision is still to be answered.
		name: "destroyed", setUp: oneTurn(`write work; commit; remember whole; wreck`),
		steps: []step{
			meanwhile(`untidy; belay run; belay decision list --json | grep -q '"destroyed"'`),
			resolve("recover").unless(untidily("if cut_off; then belay undo; fi; " + nothingToDecide)),
		},
		ends: "done", holds: untidily("as whole; " + nothingToDecide + "; ! cut_off"),
	}, {
		// The restore shows that the pruning has left all that the latest state needs.
		name: "vault", setUp: `tasks 'It works'`,
		steps: []step{
			meanwhile("untidy; belay run; belay task add 'It crashes.'; exec belay run").exiting(1),
			meanwhile("belay config set vault.max_age 1ms; remember saved"),
			belay("vault prune"),
			meanwhile(`as saved; [ "$(belay history --json | grep -c 'It works')" = 0 ]; find . -mindepth 1 -delete; rm -r "$WORK/other"`),
			belay("vault restore .").unless("test -d .git && test ! -e .git/belay/rebuilding"),
		},
		ends: "done, failed agent_exited", holds: untidily("as saved; belay config get vault.max_age | grep -x 1ms; ! " + nothingToDecide),
	}, {
		name: "old-refs", setUp: `tasks 'It works' 'It crashes'`,
		steps: []step{
			meanwhile("untidy; exec belay run").exiting(1),
			meanwhile(`remember before; saved_work >"$STAGE/refs"; grep -q recovered "$STAGE/refs"; as_before_the_vault`),
			belay("salvage list"),
		},
		ends: "done, failed agent_exited", holds: untidily(`as before; [ "$(saved_work)" = "$(cat "$STAGE/refs")" ]`),
	},
}
