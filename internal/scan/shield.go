package scan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/text"
)

// A working tree's shield is a list in its git directory of the files that are the user's
// because git once ignored them. Every scan treats them as ignored until they are committed.

const maxShieldBytes = 64 << 20

// Shield writes the shield, so that the files which the state's rules ignore, and those which its submodules
// ignore now, stay protected if the patterns change. Call it before an agent starts.
func (s *State) Shield(ctx context.Context) error {
	if err := writeShield(s.Repo, s.Rules.Ignored); err != nil {
		return err
	}
	return eachSubmodule(ctx, s.Repo, (*State).shieldIgnored)
}

// ShieldIgnored is [State.Shield] for a working tree as it is now.
func ShieldIgnored(ctx context.Context, repo *git.Repo) error {
	state, err := Read(ctx, repo, nil)
	if err != nil {
		return err
	}
	return state.shieldIgnored(ctx)
}

func (s *State) shieldIgnored(ctx context.Context) error {
	s.RememberIgnored(s.Ignored)
	return s.Shield(ctx)
}

// NarrowShield leaves on the shield only the files that git no longer ignores. Call it once the agent has
// ended, so that a file which the user stops ignoring later is an ordinary one.
func (s *State) NarrowShield(ctx context.Context) error {
	var exposed []text.Raw
	for _, entry := range s.Entries {
		if entry.WasIgnored {
			exposed = append(exposed, entry.Path)
		}
	}
	if err := writeShield(s.Repo, NewIgnored(append(exposed, s.Uncovered...))); err != nil {
		return err
	}
	return eachSubmodule(ctx, s.Repo, (*State).NarrowShield)
}

// IgnoreUncovered adds the state's uncovered files to info/exclude, so that another agent's git add or git clean skips them.
func (s *State) IgnoreUncovered(ctx context.Context) error {
	if len(s.Uncovered) == 0 {
		return nil
	}
	lines := []string{"# belay: a task took away the rules that ignored these"}
	uncovered := NewIgnored(s.Uncovered)
	for _, path := range s.Rules.Ignored {
		if uncovered.Touches(path) {
			lines = append(lines, git.IgnoreLine(string(path)))
		}
	}
	if err := addExcludes(s.Repo, lines); err != nil {
		return err
	}
	return eachSubmodule(ctx, s.Repo, (*State).IgnoreUncovered)
}

// addExcludes appends those lines to info/exclude that it lacks.
func addExcludes(repo *git.Repo, lines []string) error {
	present, err := readPatterns(repo.ExcludeFile())
	if err != nil {
		return err
	}
	known := strings.Split(present, "\n")
	lines = slices.DeleteFunc(lines, func(line string) bool { return slices.Contains(known, line) })
	if len(lines) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(repo.ExcludeFile()), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(repo.ExcludeFile(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n" + strings.Join(lines, "\n") + "\n")
	return errors.Join(err, file.Close())
}

// eachSubmodule scans each submodule that is checked out, and calls visit with its state.
func eachSubmodule(ctx context.Context, repo *git.Repo, visit func(*State, context.Context) error) error {
	submodules, err := repo.Submodules(ctx)
	if err != nil {
		return err
	}
	for _, submodule := range submodules {
		inner, err := OpenNested(ctx, repo, submodule.Path)
		if errors.Is(err, git.ErrNotRepository) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		state, err := Read(ctx, inner, nil)
		if err != nil {
			return err
		}
		if err := visit(state, ctx); err != nil {
			return err
		}
	}
	return nil
}

func readShield(repo *git.Repo) (Ignored, error) {
	data, err := ReadFile(repo.ShieldFile(), maxShieldBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	paths := strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
	return NewIgnored(text.Convert[text.Raw](paths)), err
}

func writeShield(repo *git.Repo, list Ignored) error {
	if len(list) == 0 {
		return os.RemoveAll(repo.ShieldFile())
	}
	return renameio.WriteFile(repo.ShieldFile(), []byte(strings.Join(text.Convert[string](list), "\x00")), 0o600)
}

// UncoveredNote is the message for the named files, which git no longer ignores and only the shield protects.
func UncoveredNote(names string) string {
	return "git no longer ignores " + names + ", which is yours and was left as it is; put the ignore rule back before anyone runs git add"
}
