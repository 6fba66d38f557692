package project

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/run"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// Doctor checks all that a run at dir would need. Whatever is wrong, with the
// project itself too, is a finding.
func Doctor(ctx context.Context, dir string) (findings []run.Finding, err error) {
	p, err := Open(ctx, dir)
	if err != nil {
		version, gitErr := git.Version(ctx)
		return []run.Finding{run.Found("git", run.Problem, version, gitErr), run.Found("project", run.Problem, "", err)}, nil
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	findings = append(findings, run.Found("store", run.Problem, p.home.Dir.Store(), p.home.Store.Verify(ctx)))
	settings, err := p.Config(ctx)
	if findings = append(findings, run.Found("settings", run.Problem, p.home.Dir.Config(), err)); err != nil {
		return findings, nil
	}
	repo, err := p.home.Dir.Repo(ctx)
	if err != nil {
		return append(findings, run.Found("repository", run.Problem, "", err)), nil
	}
	coder, level := run.CoderOnHost, run.Warning
	if settings.Executor.Isolates() {
		coder, level = run.CoderInSandbox, run.Problem
	}
	if findings = append(findings, run.Examine(ctx, p.home, repo, settings, coder)...); repo != nil || level == run.Problem {
		findings = append(findings, run.ExamineIsolation(ctx, p.home.Dir, repo, settings.Executor.Kind, settings, level))
	}
	if settings.Fleet.BlobURL != "" && settings.Executor.Kind != task.Fleet {
		findings = append(findings, run.ExamineFleet(ctx, p.home.Dir, settings, run.Warning))
	}
	weight, err := p.weigh(ctx)
	return append(findings, run.Found("saved work", run.Warning, weight, err)), nil
}

func (p *Project) weigh(ctx context.Context) (string, error) {
	repos, err := p.home.Repos(ctx)
	if err != nil {
		return "", err
	}
	var count int
	var recovered, all uint64
	for _, repo := range repos {
		refs, err := repo.Refs(ctx, salvage.Recovered)
		own, ownErr := repo.Weight(ctx, salvage.Recovered)
		total, totalErr := repo.Weight(ctx, git.Namespace)
		if err := errors.Join(err, ownErr, totalErr); err != nil {
			return "", err
		}
		count, recovered, all = count+len(refs), recovered+own, all+total
	}
	return fmt.Sprintf("%s, weighing %s; all snapshots weigh %s", text.Count(count, "recovery ref"), humanize.IBytes(recovered), humanize.IBytes(all)), nil
}
