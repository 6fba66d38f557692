// Package projecttest makes a project for tests of the core that run in process, with real git and SQLite.
// Its agents and reviewers are shell commands. A package that uses it calls executortest.Main from its TestMain.
package projecttest

import (
	"testing"
	"time"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/fence"
	"github.com/belay-run/belay/internal/home"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/statedir"
	"github.com/belay-run/belay/internal/store"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Project is a repository with one commit on main, a remote called origin that has it, and belay's state.
type Project struct {
	*gittest.Repo
	Remote *gittest.Repo
	Home   *home.Home

	t testing.TB
}

// New makes a project whose agent is the shell command agent.
func New(t testing.TB, agent string) *Project {
	t.Helper()
	p := &Project{Repo: gittest.New(t), Remote: gittest.New(t, "--bare"), t: t}
	p.Write("tracked", "committed\n")
	p.Sh("git add tracked; git commit -qm first; git remote add origin " + text.ShellWord(p.Remote.Dir) + "; git push -qu origin main")
	dir, err := statedir.At(p.Dir)
	p.Must(err)
	repo, err := dir.Repo(t.Context())
	p.Must(err)
	p.Must(dir.Protect(repo))
	p.Home, err = home.Create(t.Context(), dir)
	p.Must(err)
	t.Cleanup(func() { p.Must(p.Home.Close()) })
	p.Set(map[config.Name]string{config.Provider: "command", config.Command: agent})
	return p
}

// Must ends the test if err is not nil.
func (p *Project) Must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// Set saves settings.
func (p *Project) Set(values map[config.Name]string) {
	p.t.Helper()
	changes, err := config.Parse(values)
	p.Must(err)
	p.Must(p.Home.Configure(p.t.Context(), changes))
}

// Add adds a task.
func (p *Project) Add(title string) task.ID {
	p.t.Helper()
	t := &record.Task{Title: title}
	p.Must(p.Home.Update(p.t.Context(), func(tx *store.Tx) error { return tx.AddTask(t) }))
	return t.ID
}

// Task reads a task.
func (p *Project) Task(id task.ID) *record.Task {
	p.t.Helper()
	t, err := p.Home.Task(p.t.Context(), id)
	p.Must(err)
	return t
}

// Attempt starts a run and, in it, an attempt at a new task. The attempt has a transcript, and no workspace yet.
func (p *Project) Attempt() *attempt.Attempt {
	p.t.Helper()
	ctx, t := p.t.Context(), p.Task(p.Add("The task"))
	settings, err := p.Home.Config(ctx)
	p.Must(err)
	run, err := attempt.OpenRun(ctx, p.Home)
	p.Must(err)
	p.Must(p.Home.Update(ctx, func(tx *store.Tx) (err error) {
		run.ID, err = tx.StartRun(proc.NewTag(), fence.State{Gap: fence.Waived})
		return err
	}))
	row := &store.Attempt{TaskID: t.ID, Number: 1, Run: run.ID, Tag: proc.NewTag(), Phase: task.Working, Started: time.Now(), Agent: settings.Coder()}
	a := attempt.New(run, settings, t, row)
	p.Must(a.Apply(task.Start{}))
	a.Log, err = transcript.Create(p.Home.Dir.Transcript(t.ID, 1), a.Masker)
	p.Must(err)
	p.t.Cleanup(func() { p.Must(a.Log.Close()) })
	return a
}
