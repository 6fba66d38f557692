package workspace

import (
	"context"
	"fmt"
	"io"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/review"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

// PrePush runs the hook inside the sandbox, since the agent may have written it.
func (s *sandboxed) PrePush(ctx context.Context, d *gate.Delivery) error {
	a, submodule := s.a, ""
	if d.Repo.CommonDir != a.Repo.CommonDir {
		submodule = review.Relative(string(a.Repo.Top), string(d.Repo.Top))
	}
	dir, hook, err := s.mirror.PrePushHook(ctx, d.Repo, text.Raw(submodule))
	if err != nil {
		return err
	}
	config, err := d.Repo.Config(ctx)
	if err != nil {
		return err
	}
	input := d.Repo.PrePushInput([]git.Update{d.Update}, map[git.Ref]git.OID{d.To: d.Was})
	line := prePushLine(dir, config.NamedHooks("pre-push"), hook, input, d.Remote, d.URL.Shown())
	output := &text.TailBuffer{Limit: work.CheckOutput}
	exit, err := s.Exec(ctx, a.Command(line, a.Settings.CheckTimeout), io.MultiWriter(a.Log, output))
	if err == nil && !exit.Passed() {
		d.Block(fmt.Sprintf("the pre-push hook %s in the sandbox: %s", exit, text.Line(text.Tail(output.String(), 1500), 1500)))
	}
	return err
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
