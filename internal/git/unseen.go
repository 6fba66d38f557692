package git

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
)

// An attempt pins the settings and hooks as it finds them. While a pin exists, belay refuses every
// command that would run a program which differs from it. The pin goes once the user has seen the change.

// ErrUnseen is in the error of a command that was refused for that.
var ErrUnseen = errors.New("you have not seen that change yet")

// Runs says which of the repository's programs a command may run. Each kind includes those before it.
type Runs int

// The kinds. RunsRemote and RunsHooks are pushes, which also obey the remotes' addresses.
const (
	RunsNothing Runs = iota
	RunsFilters
	RunsPrograms
	RunsRemote
	RunsHooks
)

func (c call) runs() Runs {
	switch name := c.args[0]; {
	case name == "push" && !c.hooksOff():
		return RunsHooks
	case name == "push":
		return RunsRemote
	case c.writesFiles, slices.Contains([]string{"fetch", "ls-remote", "commit-tree", "lfs", "rebase", "bisect"}, name):
		return RunsPrograms
	case !c.filtersOff && slices.Contains([]string{"status", "checkout-index", "add"}, name):
		return RunsFilters
	}
	return RunsNothing
}

// obeyed has the settings that each kind of command adds.
var obeyed = map[Runs]func() *regexp.Regexp{
	RunsFilters: text.Pattern(`^filter\..+\.(clean|smudge|process)$|^lfs\.(extension|customtransfer|standalonetransferagent)`),
	RunsPrograms: text.Pattern(`^(merge\..+\.driver|core\.(sshcommand|gitproxy|askpass|alternaterefscommand)|credential\.(.+\.)?helper|` +
		`gpg\.(.+\.)?(program|defaultkeycommand)|remote\..+\.(receivepack|uploadpack|vcs)|protocol\.(ext\.)?allow|submodule\..+\.update)$`),
	RunsRemote: text.Pattern(`^(remote\..+\.(push)?url|url\..+\.(push)?insteadof)$`),
	RunsHooks:  text.Pattern(`^(core\.hookspath$|hook\.)`),
}

// notOnPush matches the hooks that no push runs. Any other file beside them may be a part of one that it does.
var notOnPush = text.Pattern(`^(pre-(commit|merge-commit|rebase|applypatch|auto-gc)|(prepare-)?commit-msg|applypatch-msg|post-.*)$`)

// pin has a hash of each setting and of each hook that applied in one working tree.
type pin struct {
	Repo     *Repo               `json:"repo"`
	Settings map[text.Raw]string `json:"settings"`
	Hooks    map[text.Raw]string `json:"hooks"`
}

func (r *Repo) readPin(ctx context.Context, hooks bool) (pin, error) {
	p := pin{Repo: r, Settings: map[text.Raw]string{}, Hooks: map[text.Raw]string{}}
	config, err := r.Config(ctx)
	for _, setting := range config {
		key := text.Raw(setting.Key)
		p.Settings[key] = hashOf([]byte(p.Settings[key] + setting.Value))
	}
	if err != nil || !hooks {
		return p, err
	}
	dir := filepath.Clean(absFrom(string(r.Top)+"/", r.HooksDir(config)))
	if filepath.Base(dir) == "_" {
		dir = filepath.Dir(dir) // Husky's hooks there only call those one level up.
	}
	const mostHooks = 1000
	_, dir = Trail(dir)
	return p, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		// Git cannot run what cannot be read either.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !strings.HasSuffix(path, ".sample") {
			content, _ := os.ReadFile(path)
			p.Hooks[text.Raw(path)] = hashOf(fmt.Append(content, info.Mode()&0o100))
		}
		if len(p.Hooks) == mostHooks {
			return filepath.SkipAll
		}
		return nil
	})
}

func hashOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content))[:24] }

// Unseen is what differs from a pin.
type Unseen struct {
	// Settings are keys, and Hooks are absolute paths.
	Settings []text.Raw `json:"settings,omitempty"`
	Hooks    []text.Raw `json:"hooks,omitempty"`
}

func (p pin) differences(now pin) Unseen {
	differing := func(a, b map[text.Raw]string) []text.Raw {
		names := slices.Concat(slices.Collect(maps.Keys(a)), slices.Collect(maps.Keys(b)))
		names = slices.DeleteFunc(names, func(name text.Raw) bool { return a[name] == b[name] })
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	return Unseen{Settings: differing(p.Settings, now.Settings), Hooks: differing(p.Hooks, now.Hooks)}
}

// affecting names what differs in now, and a command of the given kind would run or obey.
func (p pin) affecting(now pin, runs Runs) (names []text.Raw) {
	unseen := p.differences(now)
	for _, key := range unseen.Settings {
		// Nothing is pushed to a new remote unless the agent has asked for that.
		remote, isURL := strings.CutSuffix(string(key), ".url")
		if isURL && p.Settings[key] == "" && strings.HasPrefix(remote, "remote.") {
			continue
		}
		for kind := RunsFilters; kind <= runs; kind++ {
			if obeyed[kind]().MatchString(string(key)) {
				names = append(names, text.Raw(URL(key).Shown()))
			}
		}
	}
	for _, path := range unseen.Hooks {
		if runs == RunsHooks && RunsOnPush(path) {
			names = append(names, path)
		}
	}
	return names
}

// RunsOnPush reports whether a push may run a file in the hooks directory.
func RunsOnPush(hook text.Raw) bool { return !notOnPush().MatchString(filepath.Base(string(hook))) }

// outermost is the git directory of the repository that has r as a submodule, or else r's own.
func (r *Repo) outermost() string {
	if above, _, nested := strings.Cut(string(r.CommonDir), "/.git/modules/"); nested {
		return above + "/.git"
	}
	return string(r.CommonDir)
}

func (r *Repo) pinsDir() string { return filepath.Join(r.outermost(), "belay", "pins") }

// Pin records the settings and the hooks of the user's checkout r, of its submodules, and of the task's own working tree.
func (r *Repo) Pin(ctx context.Context, owner string, own *Repo) error {
	if err := os.MkdirAll(r.pinsDir(), 0o777); err != nil {
		return err
	}
	trees := map[string]*Repo{owner + ".all": r}
	if own.GitDir != r.GitDir {
		trees[owner+own.pinSuffix()] = own
	}
	for _, dir := range r.ModuleDirs() {
		trees[owner+r.Module(dir).pinSuffix()] = r.Module(dir)
	}
	for name, tree := range trees {
		p, err := tree.readPin(ctx, true)
		if err != nil {
			return err
		}
		data, err := json.Marshal(p)
		if err != nil {
			return err
		}
		if err := renameio.WriteFile(filepath.Join(r.pinsDir(), name), data, 0o600, renameio.WithTempDir(r.pinsDir())); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repo) pinSuffix() string { return "." + hashOf([]byte(r.GitDir)) }

// Unpin removes the pins of the owners for which needless is true.
func (r *Repo) Unpin(needless func(owner string) bool) (err error) {
	for _, name := range r.pinNames() {
		if owner, _, _ := strings.Cut(name, "."); needless(owner) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(r.pinsDir(), name)))
		}
	}
	return err
}

func (r *Repo) pinNames() (names []string) {
	entries, _ := os.ReadDir(r.pinsDir()) // There is none before the first attempt.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// eachPin calls visit with each wanted pin, and with how its working tree stands now.
func (r *Repo) eachPin(ctx context.Context, hooks bool, wanted func(name string) bool, visit func(then, now pin) error) error {
	present := map[Repo]pin{}
	for _, name := range slices.DeleteFunc(r.pinNames(), func(name string) bool { return !wanted(name) }) {
		var then pin
		file := filepath.Join(r.pinsDir(), name)
		data, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(data, &then)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // Its attempt has just ended.
		} else if err != nil || then.Repo == nil {
			return errors.Join(fmt.Errorf("%s is damaged; check git's settings and hooks, and remove it", file), err)
		}
		// The pin of a working tree that is gone, or of the project that this one was copied from, says nothing.
		if then.Repo.outermost() != r.outermost() || !then.Repo.Exists() || !exists(string(then.Repo.Top)) {
			continue
		}
		if _, read := present[*then.Repo]; !read {
			if present[*then.Repo], err = then.Repo.readPin(ctx, hooks); err != nil {
				return err
			}
		}
		if err := visit(then, present[*then.Repo]); err != nil {
			return err
		}
	}
	return nil
}

// Unseen lists all that differs from an owner's pins.
func (r *Repo) Unseen(ctx context.Context, owner string) (all Unseen, err error) {
	owned := func(name string) bool { return strings.HasPrefix(name, owner+".") }
	err = r.eachPin(ctx, true, owned, func(then, now pin) error {
		unseen := then.differences(now)
		all.Settings = slices.Compact(slices.Sorted(slices.Values(append(all.Settings, unseen.Settings...))))
		all.Hooks = slices.Compact(slices.Sorted(slices.Values(append(all.Hooks, unseen.Hooks...))))
		return nil
	})
	return all, err
}

// CheckRemoteSeen refuses a remote that a task has added. It is for a push that no agent has asked for.
func (r *Repo) CheckRemoteSeen(ctx context.Context, remote string) error {
	key := text.Raw("remote." + remote + ".url")
	return r.eachPin(ctx, false, func(name string) bool { return strings.HasSuffix(name, ".all") }, func(then, now pin) error {
		if then.Settings[key] != now.Settings[key] || now.Settings[key] == "" && !maps.Equal(then.Settings, now.Settings) {
			return fault.Refused.Errorf("the remote %s was set during a task, and %w (see: belay decision list)", text.Path(URL(remote).Shown()), ErrUnseen)
		}
		return nil
	})
}

// CheckSeen refuses if a command of the given kind would run something that differs from a pin.
func (r *Repo) CheckSeen(ctx context.Context, runs Runs) error {
	if forCaller(ctx) {
		return nil
	}
	if runs == RunsNothing || r.Private {
		return nil
	}
	applies := func(name string) bool {
		return strings.HasSuffix(name, ".all") || strings.HasSuffix(name, r.pinSuffix())
	}
	return r.eachPin(ctx, runs == RunsHooks, applies, func(then, now pin) error {
		if names := then.affecting(now, runs); len(names) > 0 {
			return fault.Refused.Errorf("%s changed during a task, and %w (see: belay decision list)", text.Names(names), ErrUnseen)
		}
		return nil
	})
}
