// Package hold keeps an agent's pushes back. The agent's environment sends
// every push to belay's own binary as a git remote helper, which writes it
// down and rejects it or, without a review gate, guards it and passes it on. This stops an agent that follows its instructions; it
// is no boundary against one that does not.
package hold

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/belay-run/belay/internal/gate"
	"github.com/belay-run/belay/internal/gate/guard"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/mailbox"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
)

const (
	// Helper is the name under which belay's binary is the remote helper.
	Helper = "git-remote-belay"
	// variable tells the helper the hold's directory.
	variable           = "BELAY_HOLD"
	parametersVariable = "GIT_CONFIG_PARAMETERS"
)

// Spec describes the hold of one attempt. It survives encoding/json.
type Spec struct {
	// Dir has the helper, its rules and the journal of pushes.
	Dir       text.Raw `json:"dir"`
	Workspace text.Raw `json:"workspace"`
	// Own is the repository that the workspace is in, if any.
	Own *git.Repo `json:"own"`
	// Earlier are the pushes that the task's earlier attempts left waiting.
	Earlier []gate.HeldPush `json:"earlier,omitempty"`
	// Refuse turns away the pushes that would be held.
	Refuse bool `json:"refuse,omitempty"`
	// Unreviewed says that pushes wait only for the end of the task, as a sandbox's do without a review gate.
	Unreviewed bool `json:"unreviewed,omitempty"`
	// Passing says that a push goes out at once, unless Guards find something in it.
	Passing bool          `json:"passing,omitempty"`
	Guards  *guard.Policy `json:"guards,omitempty"`
	// Server, if set, is the process of the run, which reviews each push as it is made.
	Server int `json:"server,omitempty"`
	// Branches, if set, are the patterns of those that will be sent.
	Branches []string `json:"branches,omitempty"`
}

// state is what the helper knows of its hold.
type state struct {
	Spec
	Temp string `json:"temp"`
	// Repos were supervised as the turn began, and Remotes are their remotes.
	Repos   []*git.Repo `json:"repos"`
	Remotes []place     `json:"remotes"`
	// Outer has the original values of the variables that the hold replaced.
	Outer map[string]string `json:"outer"`
}

func (s Spec) path(name string) string { return filepath.Join(string(s.Dir), name) }

// Arm sets the hold up for one turn, and returns what to add to the agent's environment.
// The caller adds that even after an error, so that pushes fail instead of going out.
func (s Spec) Arm(ctx context.Context) (proc.Env, error) {
	settings := s.rules().Parameters(os.Getenv(parametersVariable))
	env := proc.Env{parametersVariable + "=" + settings, "GIT_LFS_SKIP_PUSH=1", variable + "=" + string(s.Dir)}
	more, err := s.arm(ctx)
	if err != nil {
		err = fmt.Errorf("pushes cannot be held here: %w", err)
	}
	return env.With(more...), err
}

func (s Spec) arm(ctx context.Context) (proc.Env, error) {
	self, err := os.Executable()
	if err == nil {
		err = os.MkdirAll(s.path("bin"), 0o700)
	}
	if err != nil {
		return nil, err
	}
	st := state{Spec: s, Temp: os.TempDir(), Outer: map[string]string{}}
	for _, name := range []string{variable, "GIT_LFS_SKIP_PUSH", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"} {
		st.Outer[name] = os.Getenv(name)
	}
	if st.Repos, _, err = Repos(ctx, string(s.Workspace), s.Own); err != nil {
		return nil, err
	}
	configs, err := st.readRemotes(ctx)
	if err != nil {
		return nil, err
	}
	env, err := s.writeRules(ctx, configs)
	if err != nil {
		return nil, err
	}
	if strings.ContainsRune(string(s.Dir), os.PathListSeparator) {
		return env, fmt.Errorf("%s cannot be put on PATH", text.Path(string(s.Dir)))
	}
	if allowed, set := os.LookupEnv("GIT_ALLOW_PROTOCOL"); set {
		env = append(env, "GIT_ALLOW_PROTOCOL="+allowed+":"+strings.Join(protocols, ":"))
	}
	env = append(env, "PATH="+s.path("bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	data, err := json.Marshal(st)
	if err != nil {
		return env, err
	}
	if err := s.writeFile("state.json", data, 0o600); err != nil {
		return env, err
	}
	return env, s.install(self)
}

// install puts the helper in the hold's directory, under the name of each protocol.
func (s Spec) install(self string) error {
	var err error
	if target, _ := os.Readlink(s.path("bin/" + Helper)); target != self { // What cannot be read is replaced.
		err = renameio.Symlink(self, s.path("bin/"+Helper))
	}
	for _, protocol := range protocols[1:] {
		err = errors.Join(err, s.writeFile("bin/git-remote-"+protocol, []byte("#!/bin/sh\nexec "+Helper+` "$@"`+"\n"), 0o700))
	}
	return err
}

// writeFile writes one of the hold's files, unless it is already correct. Every turn checks again, so the file need not be synced.
func (s Spec) writeFile(name string, content []byte, perm fs.FileMode) error {
	at := s.path(name)
	if info, err := os.Lstat(at); err == nil && info.Mode() == perm {
		if there, err := scan.ReadFile(at, int64(len(content))); err == nil && bytes.Equal(there, content) {
			return nil
		}
	}
	if err := os.RemoveAll(at); err != nil {
		return err
	}
	return os.WriteFile(at, content, perm)
}

// readRemotes notes where the supervised repositories push to, and returns their settings.
func (st *state) readRemotes(ctx context.Context) (all git.Config, err error) {
	if st.Own == nil {
		// The user's own rules apply to a repository that is cloned later.
		if all, err = git.UserConfig(ctx); err != nil {
			return nil, err
		}
	}
	for _, repo := range st.Repos {
		config, err := repo.Config(ctx)
		if err != nil {
			return nil, err
		}
		for _, remote := range config.Subsections("remote") {
			for _, url := range config.URLs(remote) {
				if at := locate(url, string(repo.Top)); !at.under(string(st.Workspace)) || !isScratch(ctx, repo, at) {
					st.Remotes = append(st.Remotes, at)
				}
			}
		}
		all = append(all, config...)
	}
	return all, nil
}

// restoreEnv takes the hold out of this process's environment, for the helper's own git.
func (st *state) restoreEnv() (err error) {
	st.Outer[parametersVariable] = strings.TrimSpace(strings.ReplaceAll(os.Getenv(parametersVariable), st.rules().Parameters(""), ""))
	if os.Getenv("GIT_CONFIG_SYSTEM") != st.path("system.config") {
		// A test suite may have chosen these for itself.
		delete(st.Outer, "GIT_CONFIG_SYSTEM")
		delete(st.Outer, "GIT_CONFIG_NOSYSTEM")
	}
	for name, value := range st.Outer {
		if value == "" {
			err = errors.Join(err, os.Unsetenv(name))
		} else {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}

// Requests is where the helper asks the run to review the pushes that wait. The answer has the reason for each target that was not sent.
func (s Spec) Requests() mailbox.Box[struct{}, map[string]string] {
	return mailbox.Box[struct{}, map[string]string](s.path("requests"))
}

// Remove deletes the hold, once its pushes are stored and its processes have ended.
func (s Spec) Remove() error { return os.RemoveAll(string(s.Dir)) }
