// Package servers runs the real servers of a fleet for a test, from .tools and on loopback.
package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// process is a server that can be killed and started again with its data.
type process struct {
	t     testing.TB
	dir   string
	argv  []string
	env   []string
	ready func() error
	cmd   *exec.Cmd
	ended chan struct{}
}

func newProcess(t testing.TB) *process {
	p := &process{t: t, dir: t.TempDir()}
	p.env = []string{"HOME=" + p.dir}
	t.Cleanup(p.Kill)
	return p
}

func (p *process) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) freePorts(n int) (ports []string) {
	for range n {
		ports = append(ports, fmt.Sprint(ReservePort(p.t)))
	}
	return ports
}

// Start returns once the server answers.
func (p *process) Start() {
	p.t.Helper()
	log, err := os.Create(filepath.Join(p.dir, "log"))
	p.check(err)
	defer func() { p.check(log.Close()) }()
	cmd, ended := exec.Command(p.argv[0], p.argv[1:]...), make(chan struct{})
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.dir, p.env, log, log
	p.check(cmd.Start())
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait() // It only ever ends by a kill, or before it is ready.
		close(ended)
	}()
	for deadline := time.After(2 * time.Minute); ; {
		if err = p.ready(); err == nil {
			return
		}
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		said, _ := os.ReadFile(log.Name()) // It only explains.
		p.t.Fatalf("%s does not answer: %v\n%s", p.argv[0], err, said[max(0, len(said)-4000):])
	}
}

// PID is the id of its process.
func (p *process) PID() int { return p.cmd.Process.Pid }

// Kill is kill -9.
func (p *process) Kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill() // It fails only for a process that has ended.
		<-p.ended
	}
}
