package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// project [DIR] is repo with belay set up to isolate, at the top or in DIR, which it enters.
func sandboxProject(ts *testscript.TestScript, _ bool, args []string) {
	repo(ts, false, nil)
	dir := ts.MkAbs(append(args, ".")[0])
	ts.Check(errors.Join(os.MkdirAll(dir, 0o755), ts.Chdir(dir)))
	ts.Check(ts.Exec("sh", "-ec", `belay init --command coder; belay config set executor.kind $EXECUTOR`))
	sandboxPolicy(ts, false, nil)
}

// policy [LINE...] makes .belay/sandbox.yaml of these lines and of those that bring in $STAGE. On the fleet, the first also joins that.
func sandboxPolicy(ts *testscript.TestScript, _ bool, lines []string) {
	stage, path := ts.Getenv("STAGE"), ""
	if engine := ts.Getenv("ENGINE"); engine != "" {
		lines, path = append(lines, "engine: "+engine, "image: "+ts.Getenv("IMAGE")), fmt.Sprintf(", %q", "PATH="+stage+"/tools:/usr/local/bin:/usr/bin:/bin")
	}
	lines = append(lines, fmt.Sprintf("mounts: [%q]", stage+":rw"), "env: [WORK, STAGE"+path+"]\n")
	ts.Check(os.WriteFile(ts.MkAbs(".belay/sandbox.yaml"), []byte(strings.Join(lines, "\n")), 0o644))
	if ts.Getenv("EXECUTOR") == "fleet" && ts.Getenv("QUEUE") == "" {
		joinFleet(ts)
	}
}

// gate switches the review gate on.
func sandboxGate(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("belay", "review", "gate", "--enable", "--mode", "fix", "--command", "reviewer"))
}

// called WHO... requires these calls since the last time.
func sandboxCalled(ts *testscript.TestScript, _ bool, want []string) {
	path := filepath.Join(ts.Getenv("STAGE"), "calls")
	if got := strings.Join(strings.Fields(ts.ReadFile(path)), " "); got != strings.Join(want, " ") {
		ts.Fatalf("called %q, want %q", got, want)
	}
	ts.Check(os.WriteFile(path, nil, 0o644))
}

// serve NAME IP starts a server at a loopback address, and writes its host and port to
// $NAME and $STAGE/NAME. It answers "marker", and makes $WORK/NAME.reached.
func serveMarker(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", args[1]+":0")
	ts.Check(err)
	reached := filepath.Join(ts.Getenv("WORK"), args[0]+".reached")
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if err := os.WriteFile(reached, nil, 0o644); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_, _ = fmt.Fprintln(w, "marker") // The story misses it if this fails.
	})}}
	server.Start()
	ts.Defer(server.Close)
	ts.Setenv(args[0], listener.Addr().String())
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("STAGE"), args[0]), []byte(listener.Addr().String()), 0o644))
}

// keys prints the Authorization header of each request to the model.
func modelKeys(ts *testscript.TestScript, _ bool, _ []string) {
	for _, request := range modelOf(ts).Requests() {
		_, err := fmt.Fprintln(ts.Stdout(), request.Header.Get("Authorization"))
		ts.Check(err)
	}
}

// alive requires that the hang tool, or a child of it, still runs.
func alive(ts *testscript.TestScript, neg bool, _ []string) {
	if got := stillHangs(ts); got == neg {
		ts.Fatalf("alive is %t", got)
	}
}

// dies waits until it does not.
func dies(ts *testscript.TestScript, _ bool, _ []string) {
	for deadline := time.Now().Add(time.Minute); stillHangs(ts); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("it is still alive")
		}
	}
}

func stillHangs(ts *testscript.TestScript) bool {
	pipe, err := os.OpenFile(filepath.Join(ts.Getenv("STAGE"), "alive"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, syscall.ENXIO) {
		return false
	}
	ts.Check(err)
	ts.Check(pipe.Close())
	return true
}
