package github

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Fork gives an account a fork, of the same name as the repository.
func (s *Server) Fork(account string) {
	s.git(s.dir, "clone", "--quiet", "--bare", s.repoDir(s.owner), s.repoDir(account))
}

// Serve makes the bare repository at dir the owner's, in place of the fake's own.
func (s *Server) Serve(dir string) {
	s.check(errors.Join(os.RemoveAll(s.repoDir(s.owner)), os.Symlink(dir, s.repoDir(s.owner))))
}

func (s *Server) repoDir(owner string) string { return filepath.Join(s.dir, owner, s.name+".git") }

// gitEnv keeps the settings of the test's own git away from the server's.
func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_AUTHOR_NAME=GitHub", "GIT_AUTHOR_EMAIL=github@example.invalid",
		"GIT_COMMITTER_NAME=GitHub", "GIT_COMMITTER_EMAIL=github@example.invalid",
		// No process may outlive a push, since the directory is removed when the test ends.
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=receive.autoGC", "GIT_CONFIG_VALUE_0=false",
	}
}

// tryGit is for a command whose failure is an answer.
func tryGit(dir string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = gitEnv()
	var complaint strings.Builder
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, &complaint)
	}
	return strings.TrimSpace(string(out)), nil
}

// git fails the test on an error, and does not end it: it runs in the server's goroutines too.
func (s *Server) git(dir string, args ...string) string {
	out, err := tryGit(dir, args...)
	if err != nil {
		s.t.Errorf("fake GitHub: %v", err)
	}
	return out
}

// branches returns the commit of each branch in an owner's repository, and nothing if there is no such repository.
func (s *Server) branches(owner string) map[string]string {
	tips := map[string]string{}
	if _, err := os.Stat(s.repoDir(owner)); os.IsNotExist(err) {
		return tips
	}
	for line := range strings.Lines(s.git(s.repoDir(owner), "for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads")) {
		name, commit, _ := strings.Cut(strings.TrimSpace(line), " ")
		tips[name] = commit
	}
	return tips
}

// serveGit lets every account fetch. It lets writers push to the repository, and an account to its own fork.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	_, token, _ := r.BasicAuth()
	s.mu.Lock()
	account := s.accountOf(token)
	permission := s.permissions[account]
	s.mu.Unlock()
	if account == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="GitHub"`)
		http.Error(w, "Bad credentials", http.StatusUnauthorized)
		return
	}
	program, err := exec.LookPath("git")
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	env := append(gitEnv(), "GIT_PROJECT_ROOT="+s.dir, "GIT_HTTP_EXPORT_ALL=1")
	owner, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if owner == account || owner == s.owner && permission != Read {
		// git takes a push only from a user whom the server names.
		env = append(env, "REMOTE_USER="+account)
	}
	// Package cgi refuses a body in chunks, which a large push has.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r = r.Clone(r.Context())
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil
	(&cgi.Handler{Path: program, Args: []string{"http-backend"}, Dir: s.dir, Env: env}).ServeHTTP(w, r)
}
