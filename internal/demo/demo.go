// Package demo is the scratch project and the script of belay demo.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
)

//go:embed agent.sh
var agentScript []byte

//go:embed reviewer.sh
var reviewerScript []byte

// Step is one command of the demo, and the exit status that it must have.
type Step struct {
	Say  string
	Argv []string
	Exit int
}

// Steps is the script.
func Steps() []Step {
	belay := func(args ...string) []string { return append([]string{"belay"}, args...) }
	sh := func(command string) []string { return []string{"sh", "-c", command} }
	return []Step{
		{Say: "A scratch repository with a remote. The engine is real; the agent is a scripted stand-in, not a model.",
			Argv: belay("init", "--command", "sh ~/scripted-agent.sh")},
		{Say: "Done means committed. The scripted agent forgets a file, pushes nothing, and says it is done.",
			Argv: belay("task", "add", "Add a greeting")},
		{Argv: belay("run", "--require-committed=pushed")},
		{Say: "No work is lost. You have an edit of your own; the scripted agent resets it away, then crashes.",
			Argv: sh("echo My own notes >> README.md")},
		{Argv: belay("task", "add", "Add a farewell")},
		{Argv: belay("run"), Exit: 1},
		{Argv: belay("decision", "resolve", "2", "recover")},
		{Argv: []string{"grep", "My own notes", "README.md"}},
		{Argv: belay("decision", "resolve", "1", "recover")},
		{Argv: belay("run")},
		{Say: "Nothing unreviewed is published. The scripted agent commits a password and pushes; a scripted reviewer reads first.",
			Argv: belay("review", "gate", "--enable", "--command", "sh ~/scripted-reviewer.sh")},
		{Argv: belay("task", "add", "Add a deploy script")},
		{Argv: belay("run")},
		{Say: "No commit on the remote has the password:", Argv: sh("git -C ../remote.git log -p main | grep PASSWORD")},
		{Say: "Many at once. Two tasks run side by side in worktrees; each is reviewed, then merged and pushed in its turn.",
			Argv: belay("task", "add", "Add a French greeting")},
		{Argv: belay("task", "add", "Add a German greeting")},
		{Argv: belay("run", "-j", "2")},
		{Say: "What reached the remote:", Argv: []string{"git", "--no-pager", "-C", "../remote.git", "log", "--format=%h %s", "main"}},
		{Say: "One command takes it back. You have an ignored .env; the scripted agent cleans that away, and removes .git.",
			Argv: sh("echo .env >> .git/info/exclude; echo KEY=mine > .env")},
		{Argv: belay("task", "add", "Tidy up")},
		{Argv: belay("run"), Exit: 3},
		{Argv: belay("undo")},
		{Say: "The history and your .env are back:", Argv: sh("git --no-pager log --oneline -1 && cat .env")},
	}
}

// Stage is the scratch project.
type Stage struct{ Dir string }

// New makes the scratch repository and its remote. It also shuts the user's
// own git and belay settings out of this process, so that the demo is the
// same everywhere.
func New(ctx context.Context) (*Stage, error) {
	root, err := os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return nil, err
	}
	stage := &Stage{filepath.Join(root, "project")}
	if err := stage.populate(ctx, root); err != nil {
		return nil, errors.Join(err, stage.Remove())
	}
	return stage, nil
}

func (s *Stage) populate(ctx context.Context, root string) error {
	if err := errors.Join(
		os.Setenv("HOME", root), os.Setenv("XDG_CONFIG_HOME", root), os.Setenv("XDG_STATE_HOME", root),
		os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull), os.Setenv("GIT_CONFIG_NOSYSTEM", "1"),
		os.WriteFile(filepath.Join(root, "scripted-agent.sh"), agentScript, 0o600),
		os.WriteFile(filepath.Join(root, "scripted-reviewer.sh"), reviewerScript, 0o600),
	); err != nil {
		return err
	}
	if err := errors.Join(
		git.Init(ctx, filepath.Join(root, "remote.git"), "--bare", "--initial-branch=main"),
		git.Init(ctx, s.Dir, "--initial-branch=main"),
	); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(s.Dir, "README.md"), []byte("# Greetings\n"), 0o600); err != nil {
		return err
	}
	for _, args := range []string{
		"config user.name demo", "config user.email demo@example.invalid", "remote add origin ../remote.git",
		"add README.md", "commit -m Start", "push -u origin main",
	} {
		if _, err := git.Do(ctx, s.Dir, strings.Fields(args)...); err != nil {
			return err
		}
	}
	return nil
}

// Exec runs a step that is not belay's, and returns its exit status.
func (s *Stage) Exec(ctx context.Context, argv []string, output io.Writer) (int, error) {
	exit, err := proc.Run(ctx, proc.Command{Argv: argv, Dir: s.Dir, Env: proc.Environ(), Stdout: output, Stderr: output})
	return exit.Code, err
}

// Remove deletes the project and its remote.
func (s *Stage) Remove() error { return os.RemoveAll(filepath.Dir(s.Dir)) }
