package e2e

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

// onTerminal starts a script on a terminal of its own. What it draws goes to
// $WORK/screen, which finish returns once the script has exited with code.
func (s scene) onTerminal(script string) (keyboard io.Writer, finish func(code int) string) {
	s.Helper()
	screen, err := os.Create(s.path("screen"))
	s.check(err)
	run := &running{Cmd: s.command("export TERM=xterm-256color; " + script), scene: s}
	terminal, err := pty.StartWithSize(run.Cmd, &pty.Winsize{Rows: 40, Cols: 120})
	s.check(err)
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(screen, terminal)
		if errors.Is(err, syscall.EIO) { // Linux's way to say that the other end is closed.
			err = nil
		}
		copied <- errors.Join(err, screen.Close())
	}()
	return terminal, func(code int) string {
		s.Helper()
		run.exits(code)
		s.check(errors.Join(<-copied, terminal.Close()))
		return s.sh(`cat "$WORK/screen"`)
	}
}

func (s scene) lacks(text, pattern string) {
	s.Helper()
	if found := regexp.MustCompile(pattern).FindString(text); found != "" {
		s.Errorf("found %q in:\n%q", found, text)
	}
}

const (
	// reading keeps one line on the live view until it is let go.
	reading = `echo 'Reading parser.go'; ` + untilGo + `; echo TASK_DONE`
	// colour is an escape sequence that sets a style, and is no reset.
	colour = `\x1b\[[0-9;]*[1-9][0-9;]*m`
)

func TestLiveView(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		env      string
		coloured bool
	}{"colour": {"", true}, "NO_COLOR": {"NO_COLOR=1", false}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, reading)
			_, finish := s.onTerminal("exec env " + tt.env + " belay run")
			s.await(`grep 'Reading parser.go' "$WORK/screen"`)
			s.sh(`touch "$WORK/go"`)
			screen := finish(0)
			s.matches(screen, `task 1 .*The task.* working · \d+s`)
			s.matches(screen, `(?s)task 1 started.*task 1 \S*done \(no_changes\).*OUTCOME`)
			if tt.coloured {
				s.matches(screen, colour)
			} else {
				s.lacks(screen, colour)
			}
		})
	}
}

func TestCtrlCGivesTheTerminalBack(t *testing.T) {
	s := newScene(t, reading)
	keyboard, finish := s.onTerminal("exec belay run")
	s.await(`grep 'Reading parser.go' "$WORK/screen"`)
	_, err := keyboard.Write([]byte{3})
	s.check(err)
	screen := finish(130)
	s.matches(screen, `pending \(interrupted\)`)
	if strings.LastIndex(screen, "\x1b[?25l") > strings.LastIndex(screen, "\x1b[?25h") {
		t.Errorf("the cursor is left hidden:\n%q", screen)
	}
	s.stands(standing{"pending", "interrupted", 1})
}

// A question to the terminal would have its answer typed into the user's shell,
// since the live view reads no input.
func TestLiveViewAsksTheTerminalNothing(t *testing.T) {
	s := newScene(t, reading)
	_, finish := s.onTerminal("exec belay run")
	s.await(`grep 'Reading parser.go' "$WORK/screen"`)
	s.sh(`touch "$WORK/go"`)
	s.lacks(finish(0), `\x1b\[\??[0-9;]*(\$p|n|c)|\x1b\[\?u|\x1b\]\d+;\?`)
}

func TestPlainLinesWithoutATerminal(t *testing.T) {
	s := newScene(t, "echo TASK_DONE")
	output := s.sh("TERM=xterm-256color belay run 2>&1")
	s.matches(output, `\d\d:\d\d:\d\d task 1 started: The task\n`)
	s.lacks(output, `[\x1b\r]`)
}

// The noise would retitle the window, ring the bell and, as a C1 code, clear the screen.
func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	const noise = `"$(printf 'be\033]0;title\007fore\302\2332Jafter')"`
	s := newScene(t, `echo `+noise+`; echo `+noise+` >`+noise+`; `+untilGo+`; echo TASK_FAILED`)
	s.sh(`belay task skip 1; belay task add ` + noise + ` --desc ` + noise)
	_, finish := s.onTerminal(`belay run || test $? = 1
		belay status; belay events; belay task list; belay decision list; belay decision show 1
		belay salvage show $(git vault for-each-ref --count=1 --format='%(refname)' refs/belay/recovered)
		for view in show log diff; do belay task $view 2; done`)
	s.await(`grep working "$WORK/screen"`)
	s.sh(`touch "$WORK/go"`)
	screen := finish(0)
	s.matches(screen, `Task 2: be.*fore.*after`)
	s.lacks(screen, `.{0,80}(\x1b\]0;|\x07|\x{9b})`)
}
