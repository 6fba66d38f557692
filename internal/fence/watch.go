package fence

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

const (
	// maxLine is the most of one line that is read at a time, and maxRefused the most directories that are reported.
	maxLine    = 256 << 10
	maxRefused = 3
)

// Programs name the path before the error or after it. An agent's events are JSON, in which a line ends in \n and a quote is \".
var (
	refusedPath = text.Pattern(`(?:^|[\s'"‘]|\\n)((?:/|\.\./)[^'"’:\\]*)(?:['"’]|\\")?: (?i:permission denied|operation not permitted)` +
		`|(?i:permission denied|operation not permitted|AccessDeniedException)[:,] (?:\w+ )?(?:['"]|\\")?(/[^'":\\]*)`)
	refusedPrivilege = text.Pattern(`The \\?"no new privileges\\?" flag is set|bwrap: Failed to make / slave|newuidmap: .*(?:not permitted|denied)`)
	// hints are cheaper to look for than the patterns.
	hints = []string{"ermission denied", "not permitted", "AccessDenied", "no new privileges", "bwrap: "}
)

// Watch reads the output of fenced processes for failures that look like the fence's. The kernel does not say which are.
type Watch struct {
	fence *proc.Fence
	// dir is where the processes run, and project is the user's own working tree.
	dir, home, project string
	allow              []string

	mu      sync.Mutex
	streams []*stream
	refused []refusal
	// privileged says that something tried to gain privileges or to mount.
	privileged bool
}

// refusal is a path that could not be written, and what to allow for that. allow is "" where nothing should be.
type refusal struct{ path, allow string }

// Explain returns one sentence for each failure, with what allows it. The processes must have ended.
func (w *Watch) Explain() (sentences []string) {
	for _, s := range w.streams {
		s.flush()
	}
	for _, r := range w.refused {
		sentence := "the fence seems to have refused a write to " + text.Path(w.short(r.path))
		if r.allow != "" {
			allow := strings.Join(append(slices.Clone(w.allow), w.short(r.allow)), ",")
			sentence += "; if tasks should write there: belay config set fence.allow " + text.ShellWord(allow)
		}
		sentences = append(sentences, sentence)
	}
	if w.privileged {
		sentences = append(sentences, "the fence seems to have stopped sudo, or a sandbox or container without a daemon; "+
			"if tasks need that: belay config set fence.enabled false")
	}
	return sentences
}

// AddTo returns err with what [Watch.Explain] says.
func (w *Watch) AddTo(err error) error {
	for _, sentence := range w.Explain() {
		err = fmt.Errorf("%w\n%s", err, sentence)
	}
	return err
}

func (w *Watch) short(path string) string {
	if w.home != "" && w.home != "/" && proc.Within(path, w.home) {
		return "~" + strings.TrimPrefix(path, filepath.Clean(w.home))
	}
	return path
}

func (w *Watch) stream() io.Writer {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &stream{watch: w}
	w.streams = append(w.streams, s)
	return s
}

// stream passes the lines of one output stream to its watch.
type stream struct {
	watch   *Watch
	pending []byte
}

func (s *stream) Write(p []byte) (int, error) {
	end := bytes.LastIndexByte(p, '\n') + 1
	if end > 0 || len(s.pending) > maxLine {
		s.pending = append(s.pending, p[:end]...)
		s.flush()
	}
	s.pending = append(s.pending, p[end:]...)
	return len(p), nil
}

func (s *stream) flush() {
	if hinted(s.pending) {
		for line := range bytes.Lines(s.pending) {
			if hinted(line) {
				s.watch.read(strings.TrimRight(string(line), "\r\n"))
			}
		}
	}
	s.pending = s.pending[:0]
}

func hinted(output []byte) bool {
	return slices.ContainsFunc(hints, func(hint string) bool { return bytes.Contains(output, []byte(hint)) })
}

func (w *Watch) read(line string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.privileged = w.privileged || refusedPrivilege().MatchString(line)
	if len(w.refused) == maxRefused {
		return
	}
	for _, match := range refusedPath().FindAllStringSubmatch(line, maxRefused-len(w.refused)) {
		path := strings.TrimSpace(match[1] + match[2])
		if !filepath.IsAbs(path) {
			path = filepath.Join(w.dir, path)
		}
		path = proc.Resolve(filepath.Clean(path))
		known := func(r refusal) bool { return r.path == path || r.allow != "" && proc.Within(path, r.allow) }
		if w.fencedOff(path) && !slices.ContainsFunc(w.refused, known) {
			makesDir := strings.Contains(line, "mkdir") || strings.Contains(line, "create directory")
			w.refused = append(w.refused, refusal{path, w.toAllow(path, makesDir)})
		}
	}
}

// fencedOff reports whether path is outside the fence, and could be written without it.
func (w *Watch) fencedOff(path string) bool {
	if w.fence.Covers(path) || slices.ContainsFunc([]string{"/dev", "/proc", "/sys"}, func(dir string) bool { return proc.Within(path, dir) }) {
		return false
	}
	existing := filepath.Dir(path)
	for !exists(existing) && existing != "/" {
		existing = filepath.Dir(existing)
	}
	return unix.Access(existing, unix.W_OK) == nil
}

// toAllow returns the narrowest entry of fence.allow for a write to path. It never opens the home directory or the user's checkout.
func (w *Watch) toAllow(path string, makesDir bool) string {
	candidates := []string{filepath.Dir(path)}
	if makesDir {
		candidates = []string{path}
	} else if exists(path) {
		candidates = append(candidates, path)
	}
	for _, allow := range candidates {
		if !proc.Within(w.home, allow) && !proc.Within(w.project, allow) && !proc.Within(allow, w.project) {
			return allow
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
