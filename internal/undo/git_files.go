package undo

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/repostate"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

// ofOneTree matches the files that hold the state of one working tree, such as that of its unfinished merge.
var ofOneTree = text.Pattern(`^([A-Z_]+|(rebase-merge|rebase-apply|sequencer)/.*|info/sparse-checkout|locked)$`)

// routine matches the settings that git and its tools write in passing, and that run nothing.
var routine = text.Pattern(`^(branch\..+\.(remote|merge|pushremote|rebase|description|[a-z]+-merge-base)|remote\..+\.gh-resolved|` +
	`submodule\.(.+\.(url|active)|active)|lfs\.(repositoryformatversion|.+\.(access|locksverify)))$`)

// IsRoutine reports whether a change to one of git's settings is no cause to ask the user.
func IsRoutine(key string) bool { return routine().MatchString(key) }

// ChangedSetting describes a change to one of git's settings.
func ChangedSetting(key string) string {
	return "git's setting " + text.Path(git.URL(key).Shown()) + " was changed"
}

// ChangedHook describes a change to the hook at path.
func ChangedHook(path string) string {
	return "the hook " + text.Path(filepath.Base(path)) + " was added, changed or removed"
}

func (p *planner) takeBackGitFiles(ctx context.Context) error {
	for _, path := range differing(p.before.GitFiles, p.after.GitFiles) {
		owner, name := repostate.SplitGitFile(path)
		before, after := p.before.GitFiles[path], p.after.GitFiles[path]
		owned := p.ownsShared()
		if ofOneTree().MatchString(name) {
			owned = p.owns(owner)
		}
		t, module := p.trees[owner], repostate.ModuleOf(path)
		switch {
		case module != "" && (p.before.Modules[module] == nil || p.after.Modules[module] == nil), !p.span.touches(gitFileKey(path)):
			continue
		case owner != "" && (t == nil || t.removed || t.Belays), strings.HasPrefix(name, "belay/"), p.goal.GitFiles[path] == before:
			continue
		case owner != "" && p.after.Worktree(owner) == nil:
			if t.rebuilt || t.unlistedBy == p.span {
				put(p.goal.GitFiles, path, before)
			}
			continue
		case owner != "" && p.before.Worktree(owner) == nil:
			continue
		case !owned && !repostate.IsConfig(path) && !p.noticeLostGitFile(path, before, after):
			continue
		}
		if err := p.takeBackGitFile(ctx, path, owned); err != nil {
			return err
		}
	}
	return nil
}

// noticeLostGitFile reports whether a change to one of git's files needs a person.
func (p *planner) noticeLostGitFile(path text.Raw, before, after repostate.File) bool {
	switch _, name := repostate.SplitGitFile(path); {
	case repostate.IsHook(path):
		p.losses = append(p.losses, ChangedHook(name))
	case repostate.IsSetting(path):
		p.lost("%s was changed", ".git/"+path)
	case strings.HasPrefix(name, "git-crypt/") && before.Kind != scan.Absent && after.Kind == scan.Absent:
		p.lost("%s was deleted", ".git/"+path)
	default:
		return false
	}
	return true
}

func (p *planner) takeBackGitFile(ctx context.Context, path text.Raw, owned bool) (err error) {
	before, after, now := p.before.GitFiles[path], p.after.GitFiles[path], p.goal.GitFiles[path]
	result := before
	switch isConfig := repostate.IsConfig(path); {
	case before.Kind != scan.Absent && before.Blob == "":
		p.report.Unsaved = append(p.report.Unsaved, ".git/"+path)
		return nil
	case now == after && (owned || !isConfig):
	case isConfig:
		result, err = p.takeBackSettings(ctx, path, owned)
	case path == "info/exclude" && before.Blob != "" && after.Blob != "" && now.Blob != "":
		result, err = p.takeBackLines(ctx, before, after, now)
	default:
		p.conflict(".git/" + path)
	}
	put(p.goal.GitFiles, path, result)
	return err
}

// takeBackSettings works key by key, since git adds the user's later settings right beside the span's.
func (p *planner) takeBackSettings(ctx context.Context, path text.Raw, owned bool) (_ repostate.File, err error) {
	var settings [3]git.Config
	files := [3]repostate.File{p.before.GitFiles[path], p.after.GitFiles[path], p.goal.GitFiles[path]}
	for i, file := range files {
		if settings[i], err = repostate.ReadConfig(ctx, p.vault, file); err != nil {
			return file, err
		}
	}
	values, keepsSome := map[string][]string{}, false
	for _, setting := range slices.Concat(settings[0], settings[1]) {
		key := setting.Key
		before, after, now := settings[0].All(key), settings[1].All(key), settings[2].All(key)
		switch _, done := values[key]; {
		case done || slices.Equal(before, after) || slices.Equal(before, now):
			continue
		case key == "core.worktree" && repostate.ModuleOf(path) != "" && !owned, !owned && IsRoutine(key) && len(before) == 0:
			keepsSome = true
			continue
		case !slices.Equal(now, after):
			p.conflict(text.Raw(git.URL(key).Shown()))
		case !IsRoutine(key):
			p.losses = append(p.losses, ChangedSetting(key))
		}
		values[key] = before
	}
	switch now := files[2]; {
	case len(values) == 0:
		return now, nil
	case now == files[1] && !keepsSome || now.Blob == "":
		return files[0], nil
	default:
		content, err := p.vault.Content(ctx, "blob", string(now.Blob))
		if err != nil {
			return now, err
		}
		edited, err := git.EditConfig(ctx, content, values)
		if err != nil {
			return now, err
		}
		return p.withContent(ctx, now, string(edited))
	}
}

// takeBackLines merges a file in which each line stands for itself.
func (p *planner) takeBackLines(ctx context.Context, before, after, now repostate.File) (repostate.File, error) {
	contents, _, err := salvage.ReadBlobs(ctx, p.vault.Repo, []git.OID{before.Blob, after.Blob, now.Blob})
	if err != nil {
		return now, err
	}
	split := func(content string) []string { return strings.Split(strings.TrimSuffix(content, "\n"), "\n") }
	was, became := split(contents[0]), split(contents[1])
	lines := slices.DeleteFunc(split(contents[2]), func(line string) bool { return slices.Contains(became, line) && !slices.Contains(was, line) })
	for _, line := range was {
		if !slices.Contains(became, line) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return p.withContent(ctx, now, strings.Join(lines, "\n")+"\n")
}

func (p *planner) withContent(ctx context.Context, file repostate.File, content string) (repostate.File, error) {
	file.Size = int64(len(content))
	_, err := p.vault.Import(ctx, func(im *git.Importer) (_ git.Parent, err error) {
		file.Blob, err = im.Blob(strings.NewReader(content), file.Size)
		return "", err
	})
	return file, err
}

func (p *planner) planGitFiles(plan *Plan) {
	plan.GitFiles = repostate.Files{}
	for _, path := range differing(p.now.GitFiles, p.goal.GitFiles) {
		file, action := p.goal.GitFiles[path], Restore
		plan.GitFiles[path] = file
		if file.Kind == scan.Absent {
			action = Remove
		}
		p.change(action, GitFile, ".git/"+path)
	}
}
