package soak

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay-run/belay/internal/crash"
	"github.com/belay-run/belay/internal/testkit/crashtest"
)

const killed = crashtest.Killed

// start is the visit with which every command begins.
const start = "start:1"

// visit is one passing of a crash point, as in "merged:2", and how long it was until the next.
type visit struct {
	name  string
	lasts time.Duration
}

// moment is a time after a visit. A kill with no delay is at the crash point itself.
type moment struct {
	after string
	delay time.Duration
	// slow holds up what belay had started, as a large repository would, so that it is still there for the next command.
	slow bool
}

// mishap is what befalls a command at a moment.
type mishap struct {
	moment
	// strike is kill -9 if it is nil.
	strike func() error
}

// ending is how a command went.
type ending struct {
	code   int
	struck bool
	visits []visit
}

// give runs a user's command, and has the mishap, if any, befall it.
func (s *scene) give(st step, m *mishap) (e ending) {
	s.Helper()
	cmd := s.command(st.script)
	cmd.Env = append(cmd.Env, "BELAY_CRASH_TRACE=1")
	exact := m != nil && m.strike == nil && m.delay == 0
	if exact {
		cmd.Env = append(cmd.Env, crashtest.DieAt(crash.Point(m.after)))
	}
	output, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	s.check(errors.Join(err, cmd.Start()))
	fmt.Fprintf(&s.log, "$ %s\n", st.script)
	endBeside := s.startBeside(st, cmd.Process)

	var timer *time.Timer
	var last time.Time
	struck := make(chan error, 1)
	arrive := func(name string) {
		if n := len(e.visits); n > 0 {
			e.visits[n-1].lasts = time.Since(last)
		}
		if e.visits, last = append(e.visits, visit{name: name}), time.Now(); m == nil || name != m.after {
			return
		}
		if e.struck = exact; !exact {
			timer = time.AfterFunc(m.delay, func() { struck <- s.befall(m, cmd.Process) })
		}
	}
	arrive(start)
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		fmt.Fprintln(&s.log, lines.Text())
		if name, ok := strings.CutPrefix(lines.Text(), "crash point "); ok {
			arrive(name)
		}
	}
	e.visits[len(e.visits)-1].lasts = time.Since(last)
	if timer != nil && !timer.Stop() {
		e.struck = true
		s.check(<-struck)
	}
	err = cmd.Wait()
	s.check(lines.Err())
	e.code = cmd.ProcessState.ExitCode()
	// A mishap may make the other person's requests fail too.
	if err := endBeside(); err != nil && m == nil {
		s.Fatalf("beside %s: %v\n%s", st.script, err, s.lastWords())
	}
	fmt.Fprintf(&s.log, "[%v]\n", errors.Join(err))
	// The signal may have found the command finished.
	if e.struck = e.struck && (m.strike != nil || e.code == killed); e.struck {
		strikes.Add(1)
	}
	return e
}

// startBeside returns a function that ends what it has started, and waits for that.
func (s *scene) startBeside(st step, belay *os.Process) func() error {
	ctx, cancel := context.WithCancel(s.Context())
	var beside errgroup.Group
	if st.beside != nil {
		beside.Go(func() error {
			err := st.beside(ctx, s, belay)
			if err != nil && ctx.Err() == nil {
				// The command might wait for ever.
				return errors.Join(err, signal(belay, syscall.SIGTERM))
			}
			return nil
		})
	}
	return func() error {
		cancel()
		return beside.Wait()
	}
}

// diesIn gives a command that must die at its first visit of a crash point.
func (s *scene) diesIn(st step, point crash.Point) {
	s.Helper()
	if !s.give(st, &mishap{moment: moment{after: string(point) + ":1"}}).struck {
		s.Fatalf("belay never got to %s\n%s", point, s.lastWords())
	}
}

// strikes counts the mishaps that befell a running command.
var strikes atomic.Int64

func (s *scene) befall(m *mishap, belay *os.Process) error {
	if m.strike != nil {
		return m.strike()
	}
	if !m.slow {
		return belay.Kill()
	}
	return errors.Join(belay.Signal(syscall.SIGSTOP), s.holdUp(), belay.Kill())
}

// holdUp stops the scene's processes for a moment.
func (s *scene) holdUp() error {
	all, err := s.processes()
	for pid := range all {
		p, findErr := os.FindProcess(pid)
		if err = errors.Join(err, findErr); findErr != nil {
			continue
		}
		err = errors.Join(err, signal(p, syscall.SIGSTOP))
		s.heldUp.Go(func() error {
			time.Sleep(300 * time.Millisecond)
			return signal(p, syscall.SIGCONT)
		})
	}
	return err
}

// signal treats a process that has ended as signalled.
func signal(p *os.Process, sig os.Signal) error {
	if err := p.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// play gives steps that nothing disturbs, and returns each one's visits.
func (s *scene) play(steps []step) (visits [][]visit) {
	s.Helper()
	for _, st := range steps {
		e := s.give(st, nil)
		if visits = append(visits, e.visits); e.code != st.exits {
			s.Fatalf("%s: exit status %d, want %d\n%s", st.script, e.code, st.exits, s.lastWords())
		}
	}
	return visits
}

// lastWords is what the last command printed.
func (s *scene) lastWords() string {
	log := s.log.String()
	var words []string
	for line := range strings.Lines(log[strings.LastIndex(log, "\n$ ")+1:]) {
		if !strings.HasPrefix(line, "crash point ") {
			words = append(words, line)
		}
	}
	return strings.Join(words, "")
}

func (s *scene) needless(st step) bool {
	if st.until == "" {
		return false
	}
	_, err := s.try(st.until)
	return err == nil
}

// goOn gives an interrupted command again. After a kill that has to be enough. Other
// mishaps may fail a task, and the user then does what belay says.
func (s *scene) goOn(st step, mayFail bool) {
	s.Helper()
	for tries := 3; !s.needless(st); tries-- {
		if mayFail {
			s.attendToFailures()
		}
		code := s.give(st, nil).code
		// A task that is meant to fail hides another's failure in the exit status.
		if code == st.exits && (!mayFail || tries == 1 || len(s.strayFailures()) == 0) {
			return
		} else if !mayFail || tries == 1 {
			s.Fatalf("the user cannot go on: exit status %d, want %d\n%s", code, st.exits, s.lastWords())
		}
	}
}

// listed is what belay lists of a task.
type listed struct {
	ID             int
	Status, Reason string
}

func (t listed) String() string { return strings.TrimSpace(t.Status + " " + t.Reason) }

func (s *scene) attendToFailures() {
	s.Helper()
	var decisions []struct{ ID int }
	s.check(json.Unmarshal([]byte(s.sh("belay decision list --json")), &decisions))
	for _, d := range decisions {
		s.give(belay(fmt.Sprintf("decision resolve %d recover", d.ID)), nil)
	}
	for _, t := range s.strayFailures() {
		if t.Reason == "not_delivered" || t.Reason == "review_unavailable" {
			s.give(belay(fmt.Sprint("review retry ", t.ID)), nil)
		} else {
			s.give(belay(fmt.Sprint("task reset ", t.ID)), nil)
		}
	}
}

// strayFailures are the tasks that have failed otherwise than the scenario means them to.
func (s *scene) strayFailures() (stray []listed) {
	s.Helper()
	var tasks []listed
	s.check(json.Unmarshal([]byte(s.sh("belay task list --json")), &tasks))
	meant := strings.Split(s.ends, ", ")
	for i, t := range tasks {
		if t.Status == "failed" && (i >= len(meant) || t.String() != meant[i]) {
			stray = append(stray, t)
		}
	}
	return stray
}
