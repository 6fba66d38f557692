package fence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay-run/belay/internal/proc"
)

func TestWatchNamesThePathAndWhatAllowsIt(t *testing.T) {
	home := proc.Resolve(t.TempDir())
	for _, dir := range []string{"repo", "checkout", "My Documents", "data"} {
		if err := os.Mkdir(filepath.Join(home, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(os.Symlink("../data", home+"/repo/linked"), os.WriteFile(home+"/.history", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	const data = "~/data/x; if tasks should write there: belay config set fence.allow '/opt/a,~/data'"
	for output, want := range map[string]string{
		"sh: 1: cannot create HOME/data/x: Permission denied":                                                      data,
		"/bin/sh: HOME/data/x: Operation not permitted\r\n":                                                        data,
		"touch: cannot touch ‘../data/x’: Permission denied":                                                       data,
		"open HOME/data/x: permission denied":                                                                      data,
		"zsh: permission denied: HOME/data/x":                                                                      data,
		"PermissionError: [Errno 13] Permission denied: 'HOME/data/x'":                                             data,
		"Error: EACCES: permission denied, open 'HOME/data/x'":                                                     data,
		"java.nio.file.AccessDeniedException: HOME/data/x":                                                         data,
		`{"content":"done\nrm: cannot remove \"HOME/data/x\": Permission denied\n"}`:                               data,
		"rm: cannot remove 'HOME/data/x': Permission denied\nrm: cannot remove 'HOME/data/y/z': Permission denied": data,
		"rm: cannot remove 'HOME/My Documents/a b': Permission denied":                                             "'/opt/a,~/My Documents'",
		"mkdir: cannot create directory 'HOME/.tool': Permission denied":                                           "'/opt/a,~/.tool'",
		"touch: cannot touch 'HOME/repo/linked/x': Permission denied":                                              data,
		"sh: HOME/.history: Permission denied":                                                                     "'/opt/a,~/.history'",
		"sh: HOME/.missing: Permission denied":                                                                     "write to ~/.missing",
		"rm: cannot remove 'HOME/checkout/x': Permission denied":                                                   "write to ~/checkout/x",
		`sudo: The "no new privileges" flag is set, which prevents sudo from running as root.`:                     "fence.enabled false",

		"sh: HOME/repo/script: Permission denied":             "",
		"open sub/x: permission denied":                       "",
		"git@example.invalid: Permission denied (publickey).": "",
		"cat: /proc/1/environ: Permission denied":             "",
		"HOME/data/x: No such file or directory":              "",
	} {
		w := &Watch{dir: home + "/repo", home: home, project: home + "/checkout", allow: []string{"/opt/a"}}
		w.fence = &proc.Fence{Writable: []string{"", home + "/repo"}}
		// Programs write a message in parts.
		stream := w.stream()
		for _, b := range []byte(strings.ReplaceAll(output, "HOME", home)) {
			if _, err := stream.Write([]byte{b}); err != nil {
				t.Fatal(err)
			}
		}
		got := w.Explain()
		if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.HasSuffix(got[0], want)) {
			t.Errorf("%s\ngives %q, want %q", output, got, want)
		}
	}
}
