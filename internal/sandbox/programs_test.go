package sandbox

import (
	"strings"
	"testing"
)

func TestProgramsOf(t *testing.T) {
	for _, c := range []struct{ line, all, needed string }{
		{"", "", ""},
		{"go test ./...", "go", "go"},
		{`CI=1 "npm" ci && npx jest | tee log`, "npm npx tee", "npm"},
		{"cd web; pnpm test", "cd pnpm", "cd"},
		{"sh -eu /opt/agent.sh", "sh /opt/agent.sh", "sh /opt/agent.sh"},
		{"sh -ec /opt/agent.sh", "sh", "sh"},
		{"sh /opt/agent.sh /etc/other", "sh /opt/agent.sh", "sh /opt/agent.sh"},
		{"env CI=1 -u X tox -e py", "env", "env"},
		{"env CI=1 tox -e py", "env tox", "env"},
		{"python3 -m pytest", "python3", "python3"},
		{"./gradlew test", "", ""},
		{"./install && made-by-it", "made-by-it", ""},
		{`"$TOOL" run; $HOME/bin/tool`, "", ""},
		{"~/bin/tool", "", ""},
		{"lint || true", "lint true", ""},
		{"PATH=tools:$PATH lint", "lint", ""},
		{"check() { lint; }; check", "lint check", ""},
		{"V=$(git describe) make", "make git", "make"},
		{"$(which tool) <(other)", "which other", ""},
		{"/belay/bin/belay status", "", ""},
		{"echo 'unclosed", "", ""},
	} {
		all, needed := programsOf(c.line)
		if strings.Join(all, " ") != c.all || strings.Join(needed, " ") != c.needed {
			t.Errorf("%s names %q and needs %q, want %q and %q", c.line, all, needed, c.all, c.needed)
		}
	}
}
