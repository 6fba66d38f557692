package proc

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// TryFence makes a fence and writes outside it. Its error says why fences do not work on this machine.
func TryFence(ctx context.Context) error {
	var said strings.Builder
	argv := []string{sandboxExec, "-p", "(version 1) (allow default) (deny file-write*)", "/bin/sh", "-c", "! (: >/dev/null) 2>&-"}
	exit, err := Run(ctx, Command{Argv: argv, Stderr: &said})
	if err == nil && exit.Code != 0 {
		err = fmt.Errorf("sandbox-exec does not confine writes here: %s", strings.TrimSpace(said.String()))
	}
	return err
}

// startInside passes the paths as parameters, so that none of them is read as a part of the profile.
func (f *Fence) startInside(cmd *exec.Cmd) error {
	args, allowed := []string{sandboxExec}, `(subpath "/dev")`
	for i, path := range f.Writable {
		// A profile matches real paths, and /tmp is a link.
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			args = append(args, "-D", fmt.Sprintf("PATH%d=%s", i, resolved))
			allowed += fmt.Sprintf(` (subpath (param "PATH%d"))`, i)
		}
	}
	profile := "(version 1) (allow default) (deny file-write*) (allow file-write* " + allowed + ")"
	cmd.Path, cmd.Args = sandboxExec, slices.Concat(args, []string{"-p", profile, cmd.Path}, cmd.Args[1:])
	return cmd.Start()
}
