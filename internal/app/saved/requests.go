package saved

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/userdir"
	"github.com/belay-run/belay/internal/vault"
)

// The fence keeps a task from writing to the vault. So a task that wants its work saved leaves a request
// in git's directory, and the run that started it answers there.

const (
	requestSuffix, answerSuffix = ".request", ".answer"
	requestPoll                 = 200 * time.Millisecond
	requestTimeout              = 10 * time.Minute
)

type answer struct {
	Salvaged []Salvaged `json:"salvaged"`
	Error    string     `json:"error,omitempty"`
}

func (h Handler) requestsDir(repo *git.Repo) string {
	return repo.OwnFile("requests-" + userdir.NameFor(h.Home.Dir.Root))
}

// fencedOut returns the project's repository if this process may not write to its vault, and otherwise nil.
func (h Handler) fencedOut(ctx context.Context) (*git.Repo, error) {
	repo, err := h.Home.Dir.Repo(ctx)
	if err != nil || repo == nil || vault.Existing(repo) == nil {
		return nil, err
	}
	probe, err := os.CreateTemp(vault.Existing(repo).Dir(), ".probe-")
	if errors.Is(err, fs.ErrPermission) {
		return repo, nil
	} else if err != nil {
		return nil, err
	}
	return nil, errors.Join(probe.Close(), os.Remove(probe.Name()))
}

// askRun has the project's run save what is in scope.
func (h Handler) askRun(ctx context.Context, repo *git.Repo, scope Scope) ([]Salvaged, error) {
	name := filepath.Join(h.requestsDir(repo), rand.Text())
	if err := writeWhole(name+requestSuffix, scope); err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(requestTimeout); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(requestPoll / 10) {
		_, running, err := h.Home.Dir.Runner()
		if data, readErr := os.ReadFile(name + answerSuffix); readErr == nil {
			var got answer
			if err := errors.Join(json.Unmarshal(data, &got), os.Remove(name+answerSuffix)); err != nil || got.Error == "" {
				return got.Salvaged, err
			}
			return got.Salvaged, errors.New(got.Error)
		} else if err != nil || !running {
			break
		}
	}
	return nil, errors.Join(errors.New("nothing was saved: the vault cannot be written from here, and no run answered"), os.RemoveAll(name+requestSuffix))
}

func writeWhole[T Scope | answer](file string, value T) error {
	data, err := json.Marshal(value)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o777)); err != nil {
		return err
	}
	return renameio.WriteFile(file, data, 0o600, renameio.WithTempDir(filepath.Dir(file)))
}

// Serve answers the requests of the project's tasks until stop is called.
func (h Handler) Serve(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	var serving errgroup.Group
	serving.Go(func() error {
		var repo *git.Repo
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(requestPoll):
			}
			if repo == nil {
				if repo, _ = h.Home.Dir.Repo(ctx); repo == nil { // The run itself reports a repository that cannot be used.
					return nil
				}
			}
			if err := h.answerAll(context.WithoutCancel(ctx), h.requestsDir(repo)); err != nil {
				return err
			}
		}
	})
	return func() error {
		cancel()
		return serving.Wait()
	}
}

func (h Handler) answerAll(ctx context.Context, dir string) error {
	entries, _ := os.ReadDir(dir) // There is none before the first request.
	for _, entry := range entries {
		name, isRequest := strings.CutSuffix(filepath.Join(dir, entry.Name()), requestSuffix)
		if !isRequest {
			continue
		}
		var scope Scope
		var got answer
		data, err := scan.ReadFile(name+requestSuffix, 1<<16)
		if err = errors.Join(err, json.Unmarshal(data, &scope)); err == nil {
			got.Salvaged, err = h.salvage(ctx, scope, false)
		}
		if err != nil {
			got.Error = err.Error()
		}
		if err := errors.Join(os.RemoveAll(name+requestSuffix), writeWhole(name+answerSuffix, got)); err != nil {
			return err
		}
	}
	return nil
}
