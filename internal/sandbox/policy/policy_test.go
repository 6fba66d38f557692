package policy_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/belay-run/belay/internal/sandbox/policy"
)

func load(t *testing.T, content string) (policy.Policy, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "sandbox.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return policy.Load(path)
}

func loads(t *testing.T, content string, want policy.Policy) {
	t.Helper()
	if got, err := load(t, content); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%q\ngives %+v, %v\n want %+v", content, got, err, want)
	}
}

const everyKey = `# What the sandbox may do.
image: localhost/app:1.2
engine: podman
mounts:
  - /opt/sdk/
  - ~/data:/data:ro
  - /var/büro files:/out:rw
env: [CI, MODE=a=b c]
network:
  allow:
    - example.com
    - "*.example.org:8443"
    - 127.0.0.1:5432
  registries: always
limits:
  memory: 4GiB
  processes: 256
  time: 1h30m
  write_back: 10MB
branches:
  - release/*
`

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	t.Setenv("HOME", "/home/user")
	want := policy.Policy{
		Image: "localhost/app:1.2", Engine: policy.Podman, Env: []string{"CI", "MODE=a=b c"}, Branches: []string{"release/*"},
		Mounts:  []policy.Mount{{"/opt/sdk", "/opt/sdk", false}, {"/home/user/data", "/data", false}, {"/var/büro files", "/out", true}},
		Network: policy.Network{Allow: []policy.Host{{"example.com", 0}, {"*.example.org", 8443}, {"localhost", 5432}}, Registries: policy.Always},
		Limits:  policy.Limits{Memory: 4 << 30, Processes: 256, Time: policy.Duration(90 * time.Minute), WriteBack: 10e6},
	}
	changed := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(everyKey) }
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(changed("\n", "\r\n"))
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, content := range map[string]string{
		"plain": everyKey, "BOM": "\ufeff" + everyKey, "CRLF": changed("\n", "\r\n"), "CR": changed("\n", "\r"),
		"UTF-16": utf16(unicode.LittleEndian), "UTF-16, big end first": utf16(unicode.BigEndian),
		"no last newline": strings.TrimSpace(everyKey), "blank lines": changed("\n", "\n\n"), "trailing spaces": changed("\n", "  \n"),
		"trailing tabs": changed("\n", "\t\n"), "tabs after the colons": changed(": ", ":\t"),
		"comments": changed("\n", " # why\n"), "document marks": "---\n" + everyKey + "...\n", "a last separator": everyKey + "---\n",
		"other case":     changed("podman", "Podman", "always", "ALWAYS", "example.com", "Example.COM.", "4GiB", "4 gib", "1h30m", "1H 30M"),
		"quotes":         changed("256", `"256"`, "4GiB", `'4GiB'`),
		"bytes and URLs": changed("4GiB", "4294967296", "10MB", "0.01GB", "example.com", "https://example.com/a", "127.0.0.1:5432", `"[::1]:5432"`),
	} {
		t.Run(name, func(t *testing.T) { loads(t, content, want) })
	}
}

func TestValuesAreTakenAsTheyAreWritten(t *testing.T) {
	loads(t, "branches: [1.10, 010, true, 1_0]", policy.Policy{Branches: []string{"1.10", "010", "true", "1_0"}})
	loads(t, `{"image":"app", "branches":["a"]}`, policy.Policy{Image: "app", Branches: []string{"a"}})
	loads(t, "{image: app:1.10, env: [URL=http://a:1/b], mounts: [/a:/b:rw], network: {allow: [localhost:5432, b]}}", policy.Policy{
		Image: "app:1.10", Env: []string{"URL=http://a:1/b"}, Mounts: []policy.Mount{{"/a", "/b", true}},
		Network: policy.Network{Allow: []policy.Host{{"localhost", 5432}, {"b", 0}}},
	})
}

func TestFilesThatSayNothing(t *testing.T) {
	for _, content := range []string{"", "\n \n", "\ufeff", "# a comment\r\n", "---\n", "{}", "mounts:\nenv:\nnetwork:\nlimits:\n  memory:\nbranches:\n"} {
		loads(t, content, policy.Policy{})
	}
	if got, err := policy.Load(filepath.Join(t.TempDir(), "absent")); err != nil || !reflect.DeepEqual(got, policy.Policy{}) {
		t.Errorf("no file gives %+v, %v", got, err)
	}
}

func TestAnErrorNamesTheCauseAndTheLine(t *testing.T) {
	for _, c := range []struct{ content, line, cause string }{
		{"memory: 4GB", "1", `unknown field "memory"`},
		{"limits:\n  cpus: 2", "2", `unknown field "cpus"`},
		{"Image: app", "1", `unknown field "Image"`},
		{"image: a\nimage: b", "2", "already defined"},
		{"limits:\n\tmemory: 1GB", "2", "tab"},
		{"env: [A", "1", "]"},
		{"image: a\n---\nlimits: {memory: 1GB}", "3", "second document"},
		{"just words", "1", "keys"},
		{"\nmounts: /opt", "2", "list"},
		{"env: CI", "1", "list"},
		{"env:\n  TOKEN: hunter2", "2", "list"},
		{"env:\n  - TOKEN: hunter2", "2", "single value"},
		{"branches: main", "1", "list"},
		{"network:\n  allow: example.com", "2", "list"},
		{"network: none", "1", "keys"},
		{"\nimage: --privileged", "2", "not the name of an image"},
		{"\nengine: lxc", "2", "use podman or docker"},
		{"network:\n  registries: true", "2", "use setup, always or never"},
		{"limits:\n  processes: -1", "2", "limits.processes"},
		{"limits:\n  processes: many", "2", "whole number"},
		{"limits:\n  processes: 1.000", "2", "whole number"},
		{"limits:\n  memory: lots", "2", "not a size"},
		{"limits:\n  memory: 0", "2", "not a size"},
		{"limits:\n  memory: 1,5GB", "2", "not a size"},
		{"limits:\n  memory: 512", "2", "512 B"},
		{"limits:\n  memory: [1GB]", "2", "single value"},
		{"limits:\n  write_back: 9EiB", "2", "not a size"},
		{"limits:\n  time: 30", "2", "not a length of time"},
		{"limits:\n  time: -5m", "2", "not a length of time"},
		{"mounts:\n  - /a\n  - data", "3", "absolute paths"},
		{"mounts:\n  - /a:/b:z", "2", "SOURCE[:/TARGET]"},
		{"mounts:\n  - /a:rw:ro", "2", "SOURCE[:/TARGET]"},
		{"mounts:\n  - source: /a\n    target: /b", "2", "single value"},
		{"mounts:\n  - /a\n  - null", "3", "empty entry"},
		{"network:\n  allow:\n    - null", "3", "empty entry"},
		{"network:\n  allow:\n    - a.example\n    - '*'", "4", "not a host"},
		{"network:\n  allow:\n    - a.example, b.example", "3", "not a host"},
		{"network:\n  allow:\n    - a.example:99999", "3", "port"},
		{"network:\n  allow:\n    - localhost", "3", "1024"},
		{"network:\n  allow:\n    - *.example.com", "3", "quotes"},
		{"env:\n  - CI\n  - MY-TOKEN=hunter2", "3", "not the name of a variable"},
		{"env:\n  - TOKEN hunter2", "2", "not the name of a variable"},
		{"env:\n  - HOME=/root", "2", "HOME of its own"},
		{"branches:\n  - main\n  - refs/heads/main", "3", "not a pattern"},
		{"branches: ['a[']", "1", "not a pattern"},
	} {
		_, err := load(t, c.content)
		if err == nil || !strings.Contains(err.Error(), "sandbox.yaml:"+c.line+": ") || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives: %v\nwant line %s, %q and no secret", c.content, err, c.line, c.cause)
		}
	}
}

func TestAFileThatCannotBeReadIsNoEmptyPolicy(t *testing.T) {
	for cause, create := range map[string]func(path string) error{
		"UTF-8":        func(path string) error { return os.WriteFile(path, []byte("# b\xfcro"), 0o600) },
		"no such file": func(path string) error { return os.Symlink("gone", path) },
		"sandbox.yaml": func(path string) error { return os.Mkdir(path, 0o700) },
	} {
		path := filepath.Join(t.TempDir(), "sandbox.yaml")
		if err := create(path); err != nil {
			t.Fatal(err)
		}
		if _, err := policy.Load(path); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("the error is %v, want %q", err, cause)
		}
	}
}

func TestTheHashFollowsTheMeaning(t *testing.T) {
	hash := func(content string) string {
		p, err := load(t, content)
		if err != nil {
			t.Fatal(err)
		}
		return p.Hash()
	}
	// Stored provenance is compared with these, which are the sums of the JSON beside them.
	for content, want := range map[string]string{
		"":            "sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a", // {}
		"image: app1": "sha256:0924e4b0a7e9b6418f27c8fa9726380c3e77efbb36596181ac5bc55b2544423e", // {"image":"app1"}
	} {
		if got := hash(content); got != want {
			t.Errorf("the hash of %q is %s, want %s", content, got, want)
		}
	}
	if hash("engine: Docker # why\nlimits: {memory: 1GiB, time: 1h}") != hash("limits:\r\n  time: 60m\r\n  memory: 1024MiB\r\nengine: docker") {
		t.Error("two spellings of one policy have different hashes")
	}
	seen := map[string]string{}
	for _, content := range []string{
		"", "image: a", "engine: docker", "mounts: [/a]", "mounts: ['/a:rw']", "mounts: ['/a:/b']", "env: [A]", "env: [A=]", "branches: []", "branches: [a]",
		"network: {allow: [a]}", "network: {allow: ['a:22']}", "network: {registries: never}",
		"limits: {memory: 1GB}", "limits: {write_back: 1GB}", "limits: {time: 1s}", "limits: {processes: 99}",
	} {
		if other, ok := seen[hash(content)]; ok {
			t.Errorf("%q and %q have the same hash", content, other)
		}
		seen[hash(content)] = content
	}
}

func TestPushableBranches(t *testing.T) {
	for _, c := range []struct {
		content string
		want    []string
	}{
		{"", []string{"v{1,2}", "belay/task-1", "belay/a/b"}},
		{"branches: [release/*]", []string{"release/1"}},
		{"branches: []", nil},
	} {
		p, err := load(t, c.content)
		got := slices.DeleteFunc([]string{"v{1,2}", "v1", "belay/task-1", "belay/a/b", "release/1", "release/1/2"}, func(branch string) bool {
			return !policy.Matches(p.PushableBranches("v{1,2}"), branch)
		})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%q allows %q (%v), want %q", c.content, got, err, c.want)
		}
	}
}

func TestPushableBranchesLeavesItsArgumentAlone(t *testing.T) {
	own := []string{"main", "main"}
	if got := (policy.Policy{}).PushableBranches(own...); !slices.Equal(got, []string{"main", "belay/**"}) || own[1] != "main" {
		t.Errorf("the patterns are %q, and the argument has become %q", got, own)
	}
}

func TestTheShorterTimeCounts(t *testing.T) {
	for _, c := range [][3]time.Duration{{0, 0, 0}, {5, 0, 5}, {0, 5, 5}, {3, 5, 3}, {5, 3, 3}} {
		if got := (policy.Limits{Time: policy.Duration(c[0])}).Within(c[1]); got != c[2] {
			t.Errorf("a limit of %d and a timeout of %d give %d", c[0], c[1], got)
		}
	}
}

func TestWhatAnEntryCovers(t *testing.T) {
	for entry, asked := range map[string]map[string]bool{
		"example.com":      {"example.com:443": true, "EXAMPLE.com.:80": true, "example.com:22": false, "a.example.com:443": false, "myexample.com:443": false},
		"example.com:8443": {"example.com:8443": true, "example.com:443": false},
		"*.example.com":    {"a.example.com:443": true, "a.b.example.com:80": true, "example.com:443": false, "myexample.com:443": false, "a.example.com.example.org:443": false, "a.example.com:22": false},
		"localhost:5432":   {"127.0.0.1:5432": true, "[::1]:5432": true, "localhost:5433": false},
		"[2001:db8::1]":    {"[2001:db8::1]:443": true, "[2001:db8::2]:443": false},
	} {
		allowed, err := policy.ParseHost(entry)
		if err != nil {
			t.Error(err)
		}
		for address, want := range asked {
			if host, err := policy.ParseHost(address); err != nil || allowed.Covers(host) != want {
				t.Errorf("that %s covers %s is %t (%v)", entry, address, !want, err)
			} else if advised, err := policy.ParseHost(host.String()); err != nil || !advised.Covers(host) {
				t.Errorf("the entry that is advised, %s, does not cover %s (%v)", host, address, err)
			}
		}
	}
}
