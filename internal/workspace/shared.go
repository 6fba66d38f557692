package workspace

import (
	"context"

	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/text"
)

// shared is the project's directory with several tasks at work in it. Nobody can tell whose change is whose, so none is checked.
type shared struct {
	projectDir
	manager *Manager
}

func (s *shared) Baseline(context.Context) error {
	s.a.Note("the task shared its directory with others, so its work was not checked; for that, leave out --shared-tree")
	return s.a.Home.Dir.Protect(s.a.Repo)
}

// Started tells other tasks' changes from the user's, which are those that the run's first task here found.
func (s *shared) Started(ctx context.Context) error {
	dirty := map[text.Raw]bool{}
	for _, start := range s.a.Row.Starts {
		if start.Commit == "" || start.Clean {
			continue
		}
		manifest, err := salvage.Read(ctx, start.Repo, start.Commit)
		if err != nil {
			return err
		}
		for _, item := range manifest.Items {
			dirty[item.Path] = true
		}
	}
	m := s.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.usersPaths == nil {
		m.usersPaths = dirty
	}
	for path := range dirty {
		if !m.usersPaths[path] {
			s.a.Row.Neighbours = append(s.a.Row.Neighbours, path)
		}
	}
	return nil
}
