package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/text"
)

// ErrNotRepository reports a directory that is not in a git working tree.
var ErrNotRepository = errors.New("not a git working tree")

var noWorkingTree = text.Pattern(`not a git repository|must be run in a work tree|cannot use bare repository`)

// Repo is one working tree of a repository. Its paths are fixed when it is
// opened, so that nothing an agent configures later can redirect a command.
type Repo struct {
	Top       text.Raw `json:"top"`
	GitDir    text.Raw `json:"git_dir"`
	CommonDir text.Raw `json:"common_dir"`
	// SHA256 tells the object format.
	SHA256 bool `json:"sha256,omitempty"`
	// Alternate, if set, is another object directory that commands read too. Git skips writing an object that it finds there.
	Alternate text.Raw `json:"-"`
	// Private marks a bare repository of belay's own, in which none of the user's settings apply.
	Private bool `json:"-"`
}

// Open finds the working tree that contains dir.
func Open(ctx context.Context, dir string) (*Repo, error) {
	if _, err := os.Stat(dir); err != nil {
		return nil, err
	}
	queries := []string{"--show-toplevel", "--git-dir", "--git-common-dir", "--show-object-format"}
	ask := func(queries ...string) (string, error) {
		c := command(append([]string{"rev-parse", "--path-format=absolute"}, queries...)...)
		// Committed files can look like a bare repository, with settings of their own.
		return c.withEnv("LC_ALL=C").withConfig("safe.bareRepository=explicit").output(ctx, maxOutput, dir)
	}
	out, err := ask(queries...)
	if failure, ok := errors.AsType[*Error](err); ok && noWorkingTree().MatchString(failure.Stderr) {
		return nil, ErrNotRepository
	}
	if err != nil {
		return nil, err
	}
	answers := records(out, "\n")
	if len(answers) != len(queries) {
		// A directory's name holds a newline, so ask one thing at a time.
		answers = nil
		for _, query := range queries {
			if out, err = ask(query); err != nil {
				return nil, err
			}
			answers = append(answers, strings.TrimSuffix(out, "\n"))
		}
	}
	return &Repo{
		Top: text.Raw(answers[0]), GitDir: text.Raw(answers[1]), CommonDir: text.Raw(answers[2]),
		SHA256: answers[3] == "sha256",
	}, nil
}

// MarkAsRepository gives dir the least that makes git take it for a repository. Unlike [Init], it is done whole or not at all.
func MarkAsRepository(dir string) error {
	gitDir := filepath.Join(dir, ".git")
	if err := errors.Join(os.MkdirAll(gitDir+"/objects", 0o777), os.MkdirAll(gitDir+"/refs", 0o777)); err != nil {
		return err
	}
	return renameio.WriteFile(gitDir+"/HEAD", []byte("ref: refs/heads/main\n"), 0o666, renameio.WithTempDir(gitDir))
}

// Init makes dir an empty repository with no hooks, of git's default object format
// unless args say otherwise.
func Init(ctx context.Context, dir string, args ...string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	c := command(append([]string{"init", "--quiet", "--template="}, args...)...)
	// An older git in a sandbox or on a worker may open the repository, and cannot read a reftable.
	return c.withEnv("GIT_DEFAULT_REF_FORMAT=files").run(ctx, dir)
}

// Version returns git's version, or an error if it is missing or older than 2.39.
func Version(ctx context.Context) (string, error) {
	out, err := command("version").output(ctx, maxOutput, "")
	if err != nil {
		return "", err
	}
	version := strings.TrimSpace(strings.TrimPrefix(out, "git version "))
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major < 2 || major == 2 && minor < 39 {
		return version, fmt.Errorf("git %s is too old: belay needs 2.39 or later", version)
	}
	return version, nil
}

// Path is the absolute path of a name relative to the top of the working tree.
func (r *Repo) Path(name text.Raw) string { return filepath.Join(string(r.Top), string(name)) }

// Exists reports whether the repository is still where it was.
func (r *Repo) Exists() bool {
	_, err := os.Stat(r.private("HEAD"))
	return !errors.Is(err, fs.ErrNotExist)
}

// ExcludeFile is the repository's info/exclude.
func (r *Repo) ExcludeFile() string { return r.shared("info/exclude") }

// ShieldFile is where belay lists the files that git once ignored, which stay the user's whatever the rules become.
func (r *Repo) ShieldFile() string { return r.private("belay-ignored") }

// IgnoreLine returns the gitignore pattern that matches exactly path.
func IgnoreLine(path string) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?").Replace(path)
}

// private is a path in this working tree's git directory, and shared one in the directory that all worktrees share.
func (r *Repo) private(name string) string { return filepath.Join(string(r.GitDir), name) }
func (r *Repo) shared(name string) string  { return filepath.Join(string(r.CommonDir), name) }

func (r *Repo) location() []string {
	if r.Private {
		return []string{"--git-dir=" + string(r.GitDir)}
	}
	return []string{"--git-dir=" + string(r.GitDir), "--work-tree=" + string(r.Top)}
}

// within adds the variables that every command in the repository has. The command's own take precedence.
func (r *Repo) within(c call) call {
	var env []string
	if r.Alternate != "" {
		env = append(env, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+quote(r.Alternate))
	}
	if r.Private {
		env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	}
	c.env = append(env, c.env...)
	return c
}

func (r *Repo) run(ctx context.Context, c call) error {
	c, err := r.withoutNamedHooks(ctx, c)
	if err != nil {
		return err
	}
	if err := r.CheckSeen(ctx, c.runs()); err != nil {
		return err
	}
	return r.within(c).run(ctx, string(r.Top), r.location()...)
}

func (r *Repo) output(ctx context.Context, c call) (string, error) {
	c, err := r.withoutNamedHooks(ctx, c)
	if err != nil {
		return "", err
	}
	return r.outputUpTo(ctx, maxOutput, c)
}

// outputUpTo reads at most limit bytes of output. Unlike output, it does not look for named hooks to switch off.
func (r *Repo) outputUpTo(ctx context.Context, limit int, c call) (string, error) {
	if err := r.CheckSeen(ctx, c.runs()); err != nil {
		return "", err
	}
	return r.within(c).output(ctx, limit, string(r.Top), r.location()...)
}

func (r *Repo) line(ctx context.Context, c call) (string, error) {
	out, err := r.output(ctx, c)
	return strings.TrimSuffix(out, "\n"), err
}

// lookup is line for a command that exits with status 1 when it finds nothing. The answer is then "".
func (r *Repo) lookup(ctx context.Context, c call) (string, error) {
	out, err := r.line(ctx, c)
	if exitedWith(err, 1) {
		return "", nil
	}
	return out, err
}

// zero is the name that stands for no object in this repository.
func (r *Repo) zero() OID {
	if r.SHA256 {
		return OID(strings.Repeat("0", 64))
	}
	return OID(strings.Repeat("0", 40))
}

// orEmptyTree lets an unborn HEAD be compared like a commit.
func (r *Repo) orEmptyTree(commit OID) string {
	switch {
	case commit != "":
		return string(commit)
	case r.SHA256:
		return "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"
	default:
		return "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
	}
}

// Main returns the repository's main working tree. If that is bare or cannot be told, it returns r.
func (r *Repo) Main() *Repo {
	top, usual := strings.CutSuffix(string(r.CommonDir), "/.git")
	if r.GitDir == r.CommonDir || !usual {
		return r
	}
	return &Repo{Top: text.Raw(top), GitDir: r.CommonDir, CommonDir: r.CommonDir, SHA256: r.SHA256}
}

// OwnFile is the path of something that belay keeps in git's directory, where no clean reaches it.
func (r *Repo) OwnFile(name string) string { return r.shared("belay/" + name) }

// Works reports whether git can still read the working tree and its commit.
func (r *Repo) Works(ctx context.Context) bool {
	c := command("diff-index", "--cached", "--quiet", "--ignore-submodules", "HEAD", "--")
	if err := r.run(ctx, c); err == nil || exitedWith(err, 1) {
		return true
	}
	// Before the first commit there is no HEAD to compare with.
	branch, err := r.Branch(ctx)
	tip, tipErr := r.ResolveObject(ctx, string(BranchRef(branch)))
	return err == nil && tipErr == nil && branch != "" && tip == ""
}
