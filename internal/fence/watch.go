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
	dir, home       string
	writable, allow []string

	mu      sync.Mutex
	streams []*stream
	refused []refusal
	// privileged says that something tried to gain privileges or to mount.
	privileged bool
}

// refusal is a path that could not be written, and the directory whose permission that takes.
type refusal struct{ path, dir string }

// Explain returns one sentence for each failure, with what allows it. The processes must have ended.
func (w *Watch) Explain() (sentences []string) {
	for _, s := range w.streams {
		s.flush()
	}
	allow := slices.Clone(w.allow)
	for _, r := range w.refused {
		allow = append(allow, w.short(r.dir))
	}
	for _, r := range w.refused {
		sentences = append(sentences, "the fence seems to have refused a write to "+text.Path(w.short(r.path))+
			"; to allow that: belay config set fence.allow "+text.ShellWord(strings.Join(allow, ",")))
	}
	if w.privileged {
		sentences = append(sentences, "the fence seems to have stopped sudo, or a sandbox or container without a daemon; "+
			"to allow that: belay config set fence.enabled false")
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
	if w.home != "" && w.home != "/" && within(path, w.home) {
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
		path = filepath.Clean(path)
		makesDir := strings.Contains(line, "mkdir") || strings.Contains(line, "create directory")
		dir, fenced := w.blame(path, makesDir)
		if fenced && !slices.ContainsFunc(w.refused, func(r refusal) bool { return within(dir, r.dir) }) {
			w.refused = append(w.refused, refusal{path, dir})
		}
	}
}

// blame returns the narrowest directory to allow for a write to path. It reports false if the fence cannot have been the cause.
func (w *Watch) blame(path string, makesDir bool) (dir string, fenced bool) {
	dir = filepath.Dir(path)
	if makesDir {
		dir = path
	}
	existing := dir
	for !exists(existing) && existing != "/" {
		existing = filepath.Dir(existing)
	}
	open := slices.ContainsFunc(slices.Concat(w.writable, []string{"/dev", "/proc", "/sys"}), func(allowed string) bool {
		return allowed != "" && within(path, allowed) && exists(allowed)
	})
	// Without the fence, the user could have written there.
	return dir, !open && unix.Access(existing, unix.W_OK) == nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func within(path, dir string) bool {
	rest, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rest)
}
