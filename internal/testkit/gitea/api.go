package gitea

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"
)

// User is an account on the server.
type User struct{ Name, Password string }

// Repo is a private repository.
type Repo struct {
	Owner User
	// FullName is owner/name, and URL is what git clones, without credentials.
	FullName, URL string
	// Dir is the server's own bare repository, for a test to look into.
	Dir string
}

// Protection is a rule for a branch. Forced pushes are never allowed.
type Protection struct {
	Branch string `json:"rule_name"`
	// AllowPush lets writers push without a pull request.
	AllowPush bool `json:"enable_push"`
	Approvals int  `json:"required_approvals"`
}

type fields = map[string]any

// CreateUser adds an ordinary account.
func (s *Server) CreateUser(name string) User {
	s.t.Helper()
	user := User{Name: name, Password: rand.Text()}
	s.check(s.Call(s.admin, http.MethodPost, "/admin/users",
		fields{"username": name, "password": user.Password, "email": name + "@example.invalid", "must_change_password": false}, nil))
	return user
}

// CreateToken returns an access token with scopes such as "write:repository".
func (s *Server) CreateToken(user User, scopes ...string) string {
	s.t.Helper()
	var token struct {
		Value string `json:"sha1"`
	}
	s.check(s.Call(user, http.MethodPost, "/users/"+user.Name+"/tokens", fields{"name": rand.Text(), "scopes": scopes}, &token))
	return token.Value
}

// CreateRepo adds an empty repository whose default branch is main.
func (s *Server) CreateRepo(owner User, name string) Repo {
	s.t.Helper()
	s.check(s.Call(owner, http.MethodPost, "/user/repos", fields{"name": name, "private": true, "default_branch": "main"}, nil))
	full := owner.Name + "/" + name
	return Repo{
		Owner: owner, FullName: full, URL: s.URL + "/" + full + ".git",
		Dir: filepath.Join(s.dir, "data", "gitea-repositories", strings.ToLower(full)+".git"),
	}
}

// AwaitFirstPush waits until Gitea has noted it. The repository has no pull requests before that.
func (s *Server) AwaitFirstPush(repo Repo) {
	s.t.Helper()
	for deadline, state := time.Now().Add(time.Minute), (struct{ Empty bool }{true}); state.Empty; time.Sleep(50 * time.Millisecond) {
		if s.check(s.Call(repo.Owner, http.MethodGet, "/repos/"+repo.FullName, nil, &state)); time.Now().After(deadline) {
			s.t.Fatalf("%s is still empty", repo.FullName)
		}
	}
}

// Protect adds a rule to a repository.
func (s *Server) Protect(repo Repo, rule Protection) {
	s.t.Helper()
	s.check(s.Call(repo.Owner, http.MethodPost, "/repos/"+repo.FullName+"/branch_protections", rule, nil))
}

// Call sends body as JSON to a path under /api/v1 and reads the answer into
// result. Either may be nil. A status that is no success is an error.
func (s *Server) Call(as User, method, path string, body, result any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequest(method, s.URL+"/api/v1"+path, bytes.NewReader(data))
	if err != nil {
		return err
	}
	request.SetBasicAuth(as.Name, as.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	data, err = io.ReadAll(response.Body)
	switch err = errors.Join(err, response.Body.Close()); {
	case response.StatusCode/100 != 2:
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, data)
	case err != nil || result == nil:
		return err
	}
	return json.Unmarshal(data, result)
}
