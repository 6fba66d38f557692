package soak

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// onOneDisk are the scenarios whose project and saved work a test can put on a disk of its own.
func onOneDisk() []scenario {
	return slices.DeleteFunc(scenarios(), func(sc scenario) bool { return sc.spreads })
}

// inNamespace runs the test again in the namespaces that unshare makes with these flags. Its mounts end with it.
func inNamespace(t *testing.T, unshare ...string) {
	if out, err := exec.Command("unshare", append(unshare, "true")...).CombinedOutput(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("skipped: no mount namespace is available: %v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "unshare", slices.Concat(unshare, []string{
		os.Args[0], "-test.run=^" + t.Name() + "$", "-test.v", "-test.parallel=2", fmt.Sprint("-seed=", *seed), fmt.Sprint("-kills=", *kills),
	})...)
	cmd.Env = append(os.Environ(), sharedVariable+"="+shared)
	out, err := cmd.CombinedOutput()
	report := regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAllString(string(out), "")
	if t.Log(report); err != nil || !strings.Contains(report, "--- PASS: "+t.Name()+"/") {
		t.Errorf("the test failed in its namespace: %v", err)
	}
}

// onDisk are the directories of a scene that its disk holds: the project, and the user's state directory.
var onDisk = []string{"repo", ".local"}

func (s *scene) run(argv ...string) {
	s.Helper()
	if out, err := exec.Command(argv[0], argv[1:]...).CombinedOutput(); err != nil {
		s.Fatalf("%s: %v\n%s", argv, err, out)
	}
}

// mountDisk takes the arguments of mount, less the directory.
func (s *scene) mountDisk(what ...string) {
	s.check(os.MkdirAll(s.path("disk"), 0o755))
	s.run(slices.Concat([]string{"mount"}, what, []string{s.path("disk")})...)
	defer s.run("umount", "--lazy", s.path("disk"))
	for _, name := range onDisk {
		s.check(errors.Join(os.MkdirAll(s.path(name), 0o755), os.MkdirAll(s.path("disk/"+name), 0o755)))
		s.run("mount", "--bind", s.path("disk/"+name), s.path(name))
	}
}

// keepDisk unmounts the disk at the end of a test. What it holds is copied out if the test has failed.
func (s *scene) keepDisk() {
	for _, name := range onDisk {
		dir := s.path(name)
		if s.Failed() {
			s.run("cp", "-a", dir, dir+".kept")
		}
		if s.run("umount", "--lazy", dir); s.Failed() {
			s.check(errors.Join(os.Remove(dir), os.Rename(dir+".kept", dir)))
		}
	}
}
