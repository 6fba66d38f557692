package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay-run/belay/internal/text"
)

// Submodule is a submodule that both .gitmodules and the index have.
type Submodule struct {
	Name   string
	Path   text.Raw
	Commit OID
}

// Submodules lists the working tree's submodules.
func (r *Repo) Submodules(ctx context.Context) (list []Submodule, err error) {
	if _, err := os.Lstat(r.Path(".gitmodules")); err != nil {
		return nil, nil //nolint:nilerr // There are none.
	}
	out, err := r.lookup(ctx, command("config", "-z", "--file=.gitmodules", "--get-regexp", `^submodule\..*\.path$`))
	for _, record := range records(out, "\x00") {
		key, path, _ := strings.Cut(record, "\n")
		if !filepath.IsLocal(path) {
			continue
		}
		entry, err := r.output(ctx, command("ls-files", "-z", "--stage", "--", path))
		if err != nil {
			return nil, err
		}
		if f := strings.Fields(entry); len(f) > 1 && Mode(f[0]) == ModeGitlink {
			list = append(list, Submodule{strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path"), text.Raw(path), OID(f[1])})
		}
	}
	return list, err
}

// CloneSubmodule checks a submodule out from its URL or, without the network,
// from a copy on this machine.
func (r *Repo) CloneSubmodule(ctx context.Context, s Submodule, from *Repo) error {
	c := checkout("submodule", "--quiet", "update", "--checkout", "--", string(s.Path))
	config := Config{{"submodule." + s.Name + ".active", "true"}}
	if from != nil {
		config = append(config, Setting{"submodule." + s.Name + ".url", string(from.CommonDir)}, Setting{"protocol.file.allow", "always"})
	} else if err := r.Administer(ctx, func(Admin) error {
		return command("submodule", "--quiet", "init", "--", string(s.Path)).run(ctx, string(r.Top))
	}); err != nil {
		return err
	}
	c, err := r.withoutNamedHooks(ctx, c)
	if err != nil {
		return err
	}
	// Pass no --git-dir: git submodule would hand it on to the commands that it runs in the submodule.
	return c.withEnv(config.Env()).run(ctx, string(r.Top))
}

// AdoptOrigin makes a clone of from look like a clone of from's own origin.
func (r *Repo) AdoptOrigin(ctx context.Context, from *Repo) error {
	config, err := from.Config(ctx)
	if err != nil {
		return err
	}
	remote := config.DefaultRemote("")
	if remote == "" {
		return r.run(ctx, command("remote", "remove", "origin"))
	}
	c := command("fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--",
		string(from.CommonDir), "+refs/remotes/"+remote+"/*:refs/remotes/origin/*")
	if err := r.run(ctx, c.withConfig("protocol.file.allow=always")); err != nil {
		return err
	}
	return r.run(ctx, command("config", "remote.origin.url", config.Get("remote."+remote+".url")))
}

// ModuleDirs lists the git directories of the submodules, nested ones too, by their paths in the repository's own.
func (r *Repo) ModuleDirs() (dirs []text.Raw) {
	for waiting := []string{"modules"}; len(waiting) > 0; waiting = waiting[1:] {
		dir := waiting[0]
		if exists(r.shared(dir+"/HEAD")) && exists(r.shared(dir+"/objects")) {
			dirs, waiting = append(dirs, text.Raw(dir)), append(waiting, dir+"/modules")
			continue
		}
		entries, _ := os.ReadDir(r.shared(dir)) // Most repositories have no submodule.
		for _, entry := range entries {
			if entry.IsDir() {
				waiting = append(waiting, dir+"/"+entry.Name())
			}
		}
	}
	return dirs
}

// Module is one of those, for commands that need no working tree.
func (r *Repo) Module(dir text.Raw) *Repo {
	at := text.Raw(r.shared(string(dir)))
	return &Repo{Top: at, GitDir: at, CommonDir: at}
}
