package run

import (
	"context"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/publish"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// planSandboxPushes stands in for the gate while that is off: a sandbox's pushes are held all the same.
func (a *attempt) planSandboxPushes(ctx context.Context) error {
	if a.mirror == nil || a.gate.State != nil {
		return nil
	}
	held, err := a.mirror.Pushes(ctx)
	if err == nil {
		a.gate.ownPlan, err = publish.Plan(ctx, &gate.State{Held: held}, nil)
	}
	return err
}

// prePush runs the pre-push hook inside the sandbox, and bars the pushes that it refuses.
func (a *attempt) prePush(ctx context.Context) error {
	for _, d := range a.deliveries() {
		if a.mirror == nil || d.Blocked || d.Status != gate.Held && d.Status != gate.Refused {
			continue
		}
		repo := ""
		if d.Repo.CommonDir != a.repo.CommonDir {
			repo = review.Relative(string(a.repo.Top), string(d.Repo.Top))
		}
		dir, hook, err := a.mirror.PrePushHook(ctx, d.Repo, text.Raw(repo))
		if err != nil {
			return err
		}
		input := d.Repo.PrePushInput([]git.Update{d.Update}, map[git.Ref]git.OID{d.To: d.Was})
		config, err := d.Repo.Config(ctx)
		if err != nil {
			return err
		}
		line := prePushLine(dir, config.NamedHooks("pre-push"), hook, input, d.Remote, d.URL.Shown())
		output := &text.TailBuffer{Limit: work.CheckOutput}
		exit, err := a.executor.Exec(ctx, executor.Command{
			Line: line, Project: a.Dir.Root, Dir: a.dir, TaskID: a.task.ID, Attempt: a.row.Number, Timeout: a.settings.CheckTimeout,
		}, io.MultiWriter(a.log, output))
		if err != nil {
			return err
		}
		if !exit.Passed() {
			d.Status, d.Blocked = gate.Refused, true
			d.Why = fmt.Sprintf("the pre-push hook %s in the sandbox: %s", exit, text.Line(text.Tail(output.String(), 1500), 1500))
		}
	}
	return nil
}

// prePushLine is a shell command that runs the hooks in dir as git would: those of its settings, then the file.
func prePushLine(dir string, named []git.Setting, file, input string, args ...string) string {
	feed, arguments := "printf %s "+text.ShellWord(input)+" | ", text.ShellLine(args)
	line := "cd " + text.ShellWord(dir)
	for _, hook := range named {
		line += " && " + feed + "sh -c " + text.ShellWord(hook.Value+` "$@"`) + " pre-push " + arguments
	}
	return line + " && hook=" + text.ShellWord(file) + ` && { test ! -x "$hook" || ` + feed + `"$hook" ` + arguments + "; }"
}
