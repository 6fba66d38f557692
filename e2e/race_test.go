package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/binary"
	"github.com/belay-run/belay/internal/testkit/suite"
)

var raceBelay = sync.OnceValues(func() (path string, err error) {
	dir := filepath.Join(binDir, "race")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Join(dir, "belay"), binary.InstallRace(dir, binary.Belay)
})

// detectRaces puts a belay with the race detector first on PATH. Any report of it fails the test,
// even one from a process that is killed, or whose exit status nobody reads.
func (s scene) detectRaces() {
	s.Helper()
	path, err := raceBelay()
	s.check(err)
	if err = os.Symlink(path, s.path("bin/belay")); errors.Is(err, fs.ErrExist) {
		return
	}
	s.check(err)
	s.Cleanup(func() {
		reports, err := filepath.Glob(s.path("race.*"))
		s.check(err)
		for _, report := range reports {
			text, err := os.ReadFile(report)
			s.check(err)
			s.Errorf("belay has a data race:\n%s", text)
		}
	})
}

// Doctor makes its checks side by side, and those of the coder and the reviewer read the same settings.
func TestDoctorHasNoDataRace(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, "")
	s.sh(`git init -q --bare ../remote.git; git remote add origin ../remote.git; git push -qu origin main
		belay require-committed pushed; belay require-check true; belay review gate --enable --command true`)
	s.detectRaces()
	// The detector sees only the order that a run happens to take.
	for range 10 {
		s.matches(s.sh("belay doctor"), `(?s)ok +agent .*ok +reviewer `)
	}
}

// Viewers read every page and list, while an operator makes changes and the hub recovers a killed run.
func TestTheHubHasNoDataRace(t *testing.T) {
	suite.FullOnly(t)
	s := newScene(t, `echo "$BELAY_TASK_ID" >half; exit 1`)
	s.sh("belay feature new side; ! belay run --max-failures 1")
	h := s.serve("")

	var viewers sync.WaitGroup
	stop := make(chan struct{})
	defer viewers.Wait()
	defer close(stop)
	for range 3 {
		viewers.Go(func() { h.readUntil(stop) })
	}

	const project = "?project=repo"
	ref := strings.TrimSpace(s.sh("git vault for-each-ref --count=1 --format='%(refname)' refs/belay/recovered"))
	h.gives("POST /api/decisions/1/resolve"+project, `{"answer": "discard"}`, 200, "")
	for range 5 {
		h.gives("POST /api/saved/restore"+project, `{"ref": "`+ref+`"}`, 200, "")
		s.sh("rm half")
		h.gives("POST /api/tasks/1/skip"+project, "", 200, `"status":"skipped"`)
		h.gives("POST /api/tasks/1/reset"+project, "{}", 200, `"status":"pending"`)
		h.gives("POST /api/tasks"+project, `{"title": "Another"}`, 200, `"title":"Another"`)
		h.gives("PATCH /api/options"+project, `{"committed": true}`, 200, `"committed":true`)
	}
	s.diesAt(crash.AttemptRecorded, ".")
	s.await("belay events | grep -q 'was killed'")
}

// readUntil asks for each route that a viewer may read, over and over, and at least once.
func (h *served) readUntil(stop <-chan struct{}) {
	for {
		for pattern, least := range weakest {
			if least != "viewer" {
				continue
			}
			route := strings.NewReplacer("{id}", "1", "{$}", "").Replace(pattern) + "?project=repo"
			if got := h.ask(h.owner, route, ""); got.status >= 500 || got.status == 401 || got.status == 403 {
				h.Errorf("%s answered %d: %s", route, got.status, got.body)
			}
		}
		select {
		case <-stop:
			return
		default:
		}
	}
}
