//go:build full && linux

// Package install installs belay in each documented way, away from its source, and uses it.
package install

import (
	"debug/elf"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/belay-run/belay/internal/testkit/gittest"
	"github.com/belay-run/belay/internal/testkit/tools"
	"github.com/belay-run/belay/internal/version"
)

const tag = "v0.99.1"

// goSettings keep the developer's Go caches within reach of the tests, which have a home of their own.
var goSettings []string

func TestMain(m *testing.M) {
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPROXY"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			panic(err)
		}
		goSettings = append(goSettings, name+"="+strings.TrimSpace(string(value)))
	}
	gittest.Main(m)
}

// shell runs scripts in a scratch directory, $WORK.
type shell struct {
	*testing.T
	work string
}

func (s shell) sh(script string) string {
	s.Helper()
	cmd := exec.CommandContext(s.Context(), "bash", "-euo", "pipefail", "-c", script)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = s.work, &stderr
	// With -trimpath all the builds share their compiled dependencies.
	cmd.Env = append(append(os.Environ(), goSettings...), "WORK="+s.work, "TAG="+tag, "CGO_ENABLED=0", "GOFLAGS=-trimpath -modcacherw")
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s\n%v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// works requires the belay in bin to know its version and to get through the demo.
func (s shell) works(bin, commit string) {
	s.Helper()
	user := `env -i HOME="$(mktemp -d -p "$WORK")" PATH="$WORK/` + bin + `:$(dirname "$(command -v git)"):/usr/bin:/bin" `
	var got version.Build
	if err := json.Unmarshal([]byte(s.sh(user+"belay version --json")), &got); err != nil {
		s.Fatal(err)
	}
	if want := (version.Build{Version: tag, Commit: commit, Go: runtime.Version(), Platform: "linux/" + runtime.GOARCH}); got != want {
		s.Errorf("the version is %+v, want %+v", got, want)
	}
	if got := s.sh(user + "belay --version"); got != "belay version "+tag {
		s.Errorf("--version prints %q", got)
	}
	if demo := s.sh(user + "belay demo"); !strings.Contains(demo, "task 5 done") {
		s.Errorf("the demo did not finish:\n%s", demo)
	}
}

// startWorker starts a fleet's worker from bin. Its Temporal is a listener that only takes the call.
func (s shell) startWorker(bin string) (worker *exec.Cmd, said *strings.Builder, temporal *net.TCPListener) {
	s.Helper()
	temporal, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = temporal.Close() })
	worker, said = exec.CommandContext(s.Context(), filepath.Join(s.work, bin, "belay"), "worker", "--blob-url", "file://"+s.TempDir()), &strings.Builder{}
	worker.Env, worker.Stderr = []string{"HOME=" + s.TempDir(), "TEMPORAL_ADDRESS=" + temporal.Addr().String()}, said
	if err := errors.Join(worker.Start(), temporal.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		s.Fatal(err)
	}
	return worker, said, temporal
}

// findsFleet requires the belay in bin to call Temporal, which only a belay-fleet of its version can do for it.
func (s shell) findsFleet(bin string) {
	s.Helper()
	worker, said, temporal := s.startWorker(bin)
	call, err := temporal.Accept()
	_, _ = worker.Process.Kill(), worker.Wait() // It may have given up by itself.
	if err == nil {
		err = call.Close()
	}
	if err != nil {
		s.Errorf("the worker did not call: %v\n%s", err, said)
	}
}

// documents requires a man page and completions that work.
func (s shell) documents(man, bash, zsh, fish string) {
	s.Helper()
	s.sh(`grep -q require-committed ` + man + `/belay-run.1
		source ` + bash + `; complete -p belay
		grep -q '^#compdef belay' ` + zsh + `; grep -q '^complete -c belay' ` + fish)
}

// release tags a copy of the working tree in $WORK/origin, and builds this machine's target into $WORK/dist.
func (s shell) release() (commit string) {
	s.Helper()
	goreleaser := tools.Require(s, tools.Goreleaser)
	source, err := filepath.Abs("../..")
	if err != nil {
		s.Fatal(err)
	}
	config, err := os.ReadFile(filepath.Join(source, ".goreleaser.yaml"))
	if err == nil {
		config = regexp.MustCompile(`targets: \[.*\]`).ReplaceAll(config, []byte("targets: [linux_"+runtime.GOARCH+"]"))
		err = os.WriteFile(filepath.Join(s.work, "native.yaml"), config, 0o600)
	}
	if err != nil {
		s.Fatal(err)
	}
	s.Setenv("SOURCE", source)
	s.Setenv("GORELEASER", goreleaser)
	return s.sh(`git init -q origin; cd origin
		git -C "$SOURCE" ls-files -coz --exclude-standard | tar -C "$SOURCE" --null --ignore-failed-read -cT - | tar -x --no-same-owner
		git add .; git commit -qm Release; git tag "$TAG"
		git clone -q . ../building; cd ../building; go mod download
		"$GORELEASER" release --skip=publish --config ../native.yaml >&2
		mv dist ..; git rev-parse HEAD; cd ..; rm -rf building`)
}

func TestInstalling(t *testing.T) {
	work := t.TempDir()
	commit := shell{t, work}.release()
	name := "belay_" + tag[1:]

	t.Run("from the archive", func(t *testing.T) {
		s, dir := shell{t, work}, name+"_linux_"+runtime.GOARCH
		s.sh(`(cd dist; grep ` + dir + `.tar.gz checksums.txt | sha256sum --check); tar -xzf dist/` + dir + `.tar.gz`)
		s.static(dir)
		s.works(dir, commit)
		s.findsFleet(dir)
		s.documents(dir+"/man/man1", dir+"/completions/belay.bash", dir+"/completions/_belay", dir+"/completions/belay.fish")
	})

	t.Run("from the package", func(t *testing.T) {
		s, deb := shell{t, work}, name+"_"+runtime.GOARCH+".deb"
		// The private root has a record of git, for the package to depend on.
		const dpkg = `PATH=$PATH:/usr/sbin:/sbin dpkg --root="$WORK/root" --log=/dev/null --force-not-root --path-include='*' `
		s.sh(`(cd dist; grep ` + deb + ` checksums.txt | sha256sum --check)
			mkdir -p root/var/lib/dpkg/{info,updates}
			printf 'Package: git\nStatus: install ok installed\nVersion: 1:2.39.5-0\nArchitecture: all\n' >root/var/lib/dpkg/status
			` + dpkg + `--install dist/` + deb)
		s.works("root/usr/bin", commit)
		s.findsFleet("root/usr/bin")
		const share = "root/usr/share/"
		s.documents(share+"man/man1", share+"bash-completion/completions/belay", share+"zsh/vendor-completions/_belay", share+"fish/vendor_completions.d/belay.fish")
		s.sh(dpkg + `--remove belay; test ! -e root/usr`)
	})

	t.Run("with go install from a git URL", func(t *testing.T) {
		s := shell{t, work}
		// The made-up version stays out of the developer's module cache, which serves the dependencies.
		s.sh(`git config --file gitconfig "url.file://$WORK/origin.insteadOf" https://github.com/belay-run/belay
			export GIT_CONFIG_GLOBAL=$WORK/gitconfig GIT_ALLOW_PROTOCOL=file GOPRIVATE=github.com/belay-run/belay GOSUMDB=off
			GOPROXY=file://$GOMODCACHE/cache/download GOMODCACHE=$WORK/modules GOBIN=$WORK/from-url go install "github.com/belay-run/belay/cmd/...@$TAG"
			rm -rf modules`)
		s.works("from-url", "")
		s.findsFleet("from-url")
	})

	t.Run("alone, with go install in a clone", func(t *testing.T) {
		s := shell{t, work}
		s.sh(`git clone -q origin clone; cd clone; GOBIN=$WORK/from-clone go install ./cmd/belay
			echo >>README.md; go build -o ../edited ./cmd/belay; cd ..; rm -rf clone`)
		s.works("from-clone", commit)
		if worker, said, _ := s.startWorker("from-clone"); worker.Wait() == nil || !strings.Contains(said.String(), "go install ./cmd/belay-fleet") {
			t.Errorf("a worker without belay-fleet says: %s", said)
		}
		if got := s.sh("./edited version"); !strings.Contains(got, tag+"+dirty") || !strings.HasSuffix(got, commit+", with uncommitted changes") {
			t.Errorf("a build with an edit passes as:\n%s", got)
		}
	})
}

// static requires each program in dir to need no loader.
func (s shell) static(dir string) {
	s.Helper()
	for name := range strings.FieldsSeq(s.sh("ls " + dir + "/belay*")) {
		program, err := elf.Open(filepath.Join(s.work, name))
		if err != nil {
			s.Fatal(err)
		}
		if program.Section(".interp") != nil {
			s.Errorf("%s is linked dynamically", name)
		}
		if err := program.Close(); err != nil {
			s.Fatal(err)
		}
	}
}
