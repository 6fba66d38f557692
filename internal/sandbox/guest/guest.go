// Package guest is belay inside a sandbox. It runs WORK and EXEC as the host
// does, in a private clone, and sends snapshots of that clone out.
package guest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/hashicorp/yamux"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/executor/host"
	"github.com/belay-run/belay/internal/gate/hold"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/salvage"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/work"
)

var errStopped = errors.New("the coordinator asked for a stop")

type guest struct {
	wire.Request
	conn *wire.Conn
	repo *git.Repo
	// outside lists the commits that the coordinator has, with their history, and sent lists the LFS objects that it has been sent.
	outside []git.OID
	sent    map[wire.LFSFile]bool
	done    wire.Done
}

// Serve carries out one request, which comes over standard input. A second request answers
// Loaded, and a third is the order to stop. The end of the input ends everything at once.
func Serve() error {
	session, err := wire.Multiplex(wire.Buffered{Reader: os.Stdin, WriteCloser: os.Stdout}, false)
	if err != nil {
		return err
	}
	stream, err := session.Accept()
	if err != nil {
		return err
	}
	g := &guest{conn: wire.NewConn(stream), sent: map[wire.LFSFile]bool{}}
	if g.Request, err = wire.Receive[wire.Request](g.conn, io.Discard); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() {
		err := g.prepare()
		if err == nil {
			err = forward(session, g.Forward)
		}
		if err == nil {
			err = g.serve()
		}
		if err != nil {
			g.done.Error = err.Error()
		}
		if err := g.say(wire.Message{Done: &g.done}); err != nil {
			failed <- err
		}
	}()
	select {
	case <-session.CloseChan():
		return nil
	case err := <-failed:
		return err
	}
}

func (g *guest) say(m wire.Message) error { return wire.Send(g.conn, m, nil) }

func (g *guest) prepare() error {
	if g.Format != wire.Format && g.Format != wire.ResumeFormat {
		return errors.New("the belay in the image is of another version than this one; build the image again with: belay sandbox image")
	}
	if g.Processes > 0 {
		reserveThreads()
	}
	g.Agent.BaseURL, g.Agent.APIKey = g.BaseURL, g.APIKey
	var err error
	for _, entry := range g.Env {
		name, value, _ := strings.Cut(entry, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	for name, content := range g.Files {
		err = errors.Join(err, writeNew(filepath.Join(wire.Home, name), content, 0o600))
	}
	return errors.Join(err, checkLimits(g.Memory, g.Processes))
}

func (g *guest) serve() error {
	noCancel := context.Background()
	if err := g.probe(noCancel); err != nil || g.Input == nil {
		return err
	}
	if err := g.load(noCancel); err != nil {
		return fmt.Errorf("make the clone: %w", err)
	}
	if g.Work != nil && g.Input.Resume != nil {
		if err := g.resume(noCancel, *g.Input.Resume); err != nil {
			return fmt.Errorf("take the earlier work up: %w", err)
		}
	}
	if g.Work != nil || g.Exec != nil && !g.Exec.Setup {
		if err := restoreIgnored(); err != nil {
			return fmt.Errorf("put the ignored files back: %w", err)
		}
	}
	// The set-up may make a virtual environment, which nobody is here to activate.
	if err := os.Setenv("PATH", filepath.Join(g.dir(), ".venv", "bin")+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	if err := g.say(wire.Message{Loaded: true}); err != nil {
		return err
	}
	if _, err := wire.Receive[wire.Request](g.conn, io.Discard); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(noCancel)
	go func() {
		_, _ = wire.Receive[wire.Request](g.conn, io.Discard) // A failure is a stop too.
		stop(errStopped)
	}()
	var err error
	switch {
	case g.Work != nil:
		err = g.work(ctx)
	case g.Exec != nil:
		err = g.withoutBlame(noCancel, func() error { return g.exec(ctx) })
	}
	if !g.WantOutput {
		return err
	}
	return errors.Join(err, g.sendLast(noCancel))
}

func (g *guest) dir() string { return filepath.Join(wire.Work, string(g.Terms.Prefix)) }

func (g *guest) hold() *hold.Spec {
	spec := g.Terms.Hold
	spec.Dir, spec.Workspace, spec.Own = wire.State+"/hold", text.Raw(g.dir()), g.repo
	return &spec
}

func (g *guest) work(ctx context.Context) (err error) {
	spec := *g.Work
	spec.Project, spec.Dir, spec.Agent, spec.Hold, spec.Saving.Under = g.dir(), g.dir(), g.Agent, g.hold(), salvage.Checkpoints
	if spec.Hold.Earlier, err = spec.Hold.Pushes(); err != nil {
		return err
	}
	if spec.Baseline, err = g.baseline(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	g.done.Work, err = host.Executor{}.Work(ctx, spec, reporter{g.conn, g, context.WithoutCancel(ctx)})
	g.done.OutputSent = err == nil && !g.done.Work.Unsaved
	return err
}

func (g *guest) exec(ctx context.Context) (err error) {
	command := *g.Exec
	command.Project, command.Dir, command.Hold = g.dir(), g.dir(), g.hold()
	command.Hold.Refuse = command.Hold.Refuse || command.Setup
	g.done.Exit, err = host.Executor{}.Exec(ctx, command, g.conn)
	return err
}

// writeNew writes a file, and creates its directories so that whoever may read the file may enter them.
func writeNew(path, content string, perm fs.FileMode) error {
	searchable := perm & 0o444 >> 2
	if err := os.MkdirAll(filepath.Dir(path), perm|searchable); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), perm)
}

// reporter passes on to the coordinator what WORK reports.
type reporter struct {
	io.Writer
	g   *guest
	ctx context.Context
}

func (r reporter) Activity(line string) {
	_ = r.g.say(wire.Message{Activity: line}) // The next message that matters fails too.
}

func (r reporter) Prompting(turn int, prompt string) error {
	return r.g.say(wire.Message{Prompting: &wire.Prompt{Turn: turn, Text: prompt}})
}

func (r reporter) Began(id string) error { return r.g.say(wire.Message{Began: id}) }

func (r reporter) TurnEnded(reply agent.Reply) error { return r.g.say(wire.Message{TurnEnded: &reply}) }

func (r reporter) Saved(snapshots []salvage.Snapshot) error { return r.g.send(r.ctx, snapshots[0]) }

func (r reporter) HandingBack(reason task.Reason, why string, soFar work.Result) error {
	return r.g.say(wire.Message{HandingBack: &wire.HandBack{Reason: reason, Why: why, SoFar: soFar}})
}

// forward passes connections on to the coordinator's proxy. It listens on the proxy's address,
// and on the host's allowed loopback ports, for which no client would use a proxy.
func forward(session *yamux.Session, ports []int) error {
	if err := listen(session, wire.Proxy, ""); err != nil {
		return err
	}
	for _, port := range ports {
		if err := listen(session, "127.0.0.1:"+strconv.Itoa(port), policy.Host{Name: policy.Loopback, Port: port}.Address()); err != nil {
			return err
		}
	}
	return nil
}

func listen(session *yamux.Session, address, tunnelTo string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				if out, err := dial(session, tunnelTo); err == nil {
					wire.Join(client, out)
				} else {
					_ = client.Close() // That is how the client learns of it.
				}
			}()
		}
	}()
	return nil
}

func dial(session *yamux.Session, tunnelTo string) (io.ReadWriteCloser, error) {
	stream, err := session.Open()
	if err != nil || tunnelTo == "" {
		return stream, err
	}
	return wire.Tunnel(stream, tunnelTo, nil)
}
