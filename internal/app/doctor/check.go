package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/executor"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/preflight"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox"
	"github.com/belay-run/belay/internal/sandbox/backends"
	"github.com/belay-run/belay/internal/sandbox/box"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/trial"
	"github.com/belay-run/belay/internal/work"
)

// Test runs the project's check command by hand, where a run would.
func (h Handler) Test(ctx context.Context, output io.Writer) (executor.Exit, error) {
	return h.test(ctx, nil, output)
}

// test runs it in a copy, unless that is nil. A sandbox has a copy of its own.
func (h Handler) test(ctx context.Context, copied *trial.Spec, output io.Writer) (executor.Exit, error) {
	settings, err := h.Home.Config(ctx)
	if err == nil {
		err = settings.Team.Ready()
	}
	if err != nil {
		return executor.Exit{}, err
	}
	if settings.Check == "" {
		return executor.Exit{}, fault.Usage.Errorf("the project has no check command; set one with: belay require-check CMD")
	}
	check := executor.Command{Line: settings.Check, Project: h.Home.Dir.Root, Dir: h.Home.Dir.Root, Timeout: settings.CheckTimeout}
	if settings.Executor.Isolates() {
		return h.testInSandbox(ctx, settings, check, output)
	}
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil {
		return executor.Exit{}, err
	}
	f, err := fence.Open(ctx, h.Home.Dir, settings, repo)
	if err != nil {
		return executor.Exit{}, err
	}
	check.Trial = copied
	ctx, watch := f.Raise(ctx, fence.Use{Dir: check.Dir, Repo: repo, Pushes: true, InCopy: copied != nil})
	exit, err := host.Executor{}.Exec(ctx, check, output)
	for _, sentence := range watch.Explain() {
		_, printErr := fmt.Fprintln(output, "belay:", sentence)
		err = errors.Join(err, printErr)
	}
	return exit, err
}

// tryCheck runs the check command as a run does on a task's base. One that fails is only a warning, since mending that may be a task.
func (h Handler) tryCheck(ctx context.Context, settings *config.Config, repo *git.Repo) preflight.Finding {
	finding := preflight.Finding{Name: "check", Level: preflight.OK, Detail: "not tried, since a run is going"}
	if _, running, err := h.Home.Dir.Runner(); running || err != nil {
		return preflight.Found(finding.Name, preflight.Warning, finding.Detail, err)
	}
	exit, lack, err := h.testBase(ctx, settings, repo)
	line := text.Line(settings.Check, 200)
	finding.Detail = fmt.Sprintf("%s: %s", line, exit)
	switch {
	case err != nil:
		return preflight.Found(finding.Name, preflight.Problem, "", err)
	case lack != nil:
		finding.Level = preflight.Problem
		finding.Detail = fmt.Sprintf("the check (%s) cannot run: %s; correct it with: belay config set check.command CMD", line, lack.Said)
	case !exit.Passed():
		finding.Level, finding.Detail = preflight.Warning, finding.Detail+", so the first task has to mend that; see why with: belay test"
	}
	finding.Detail = settings.Masker().Mask(finding.Detail)
	return finding
}

// testBase runs the check in a copy of HEAD, and in the tree itself only if it cannot run there.
func (h Handler) testBase(ctx context.Context, settings *config.Config, repo *git.Repo) (exit executor.Exit, _ *preflight.Lack, err error) {
	places := []*trial.Spec{nil}
	if repo != nil && !settings.Executor.Isolates() {
		if head, err := repo.Resolve(ctx, "HEAD"); err != nil {
			return exit, nil, err
		} else if head != "" {
			places = []*trial.Spec{{Variant: git.Variant{Commit: head}}, nil}
		}
	}
	var lack preflight.Lack
	for _, copied := range places {
		output := &text.TailBuffer{Limit: work.CheckOutput}
		if exit, err = h.test(ctx, copied, output); err != nil || exit.Passed() {
			return exit, nil, err
		}
		var lacks bool
		if lack, lacks = preflight.CheckLacks(settings.Check, exit.Code, output.String(), h.Home.Dir.Root); !lacks {
			return exit, nil, nil
		}
	}
	return exit, &lack, nil
}

// testInSandbox runs the set-up and the check on a copy of the tree as it is. The tree itself is not changed.
func (h Handler) testInSandbox(ctx context.Context, settings *config.Config, check executor.Command, output io.Writer) (exit executor.Exit, err error) {
	repo, err := h.Home.Dir.Checkout(ctx)
	if err != nil {
		return exit, err
	}
	setup := sandbox.Setup(settings.Workspace.Setup, sandbox.In(h.Home.Dir.Root))
	boxed, err := backends.Ready(ctx, settings, sandbox.Needs{
		Dir: h.Home.Dir, Checkout: repo, Kind: settings.Executor.Kind, Commands: []string{setup, check.Line},
		Caller: sandbox.Caller{Waiting: func(why string) error {
			_, err := fmt.Fprintln(output, "belay: waiting:", why)
			return err
		}},
	})
	if err != nil {
		return exit, err
	}
	now, err := scan.Read(ctx, repo, nil)
	if err != nil || now.Head == "" {
		return exit, cmp.Or(err, fault.Usage.Errorf("a sandbox needs a commit to start from; make one with: git commit --allow-empty -m Start"))
	}
	snapshot, err := salvage.Take(ctx, salvage.Request{State: now, Subject: "for belay test", MaxFile: settings.Salvage.MaxFile})
	prefix, prefixErr := repo.Prefix(h.Home.Dir.Root)
	view, viewErr := salvage.View(ctx, repo)
	if err = errors.Join(err, prefixErr, viewErr); err != nil {
		return exit, err
	}
	err = sandbox.WithScratch(ctx, h.Home.Dir, func(dir string) (err error) {
		terms := wire.Terms{Prefix: text.Raw(prefix), Base: now.Head, MaxFile: settings.Salvage.MaxFile}
		load := box.Load{From: view, Checkout: repo, Base: now.Head, Snapshot: snapshot.Commit, Branch: string(now.Branch), Remotes: true}
		clone := boxed.Throwaway(filepath.Join(dir, "test"), sandbox.TaskCache, terms, load)
		if setup != "" {
			exit, err = clone.Exec(ctx, executor.Command{Line: setup, Setup: true, Timeout: settings.Workspace.SetupTimeout}, output)
			if err != nil || !exit.Passed() {
				failed := fmt.Errorf("the set-up (%s) %s; correct it with: belay config set workspace.setup CMD", text.Line(setup, 200), exit)
				return cmp.Or(err, errors.Join(failed, clone.Refusal()))
			}
		}
		if exit, err = clone.Exec(ctx, check, output); err == nil && clone.Refusal() != nil {
			_, err = fmt.Fprintln(output, "belay:", clone.Refusal())
		}
		return err
	})
	return exit, err
}
