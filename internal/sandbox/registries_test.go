package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestRegistriesAreFoundWithoutTheirPasswords(t *testing.T) {
	defer func(path string) { systemPip = path }(systemPip)
	systemPip = os.DevNull
	for name, c := range map[string]struct {
		// files are under HOME, in which the project is too.
		files, env map[string]string
		hosts      string
		passedVars []string
	}{
		"none": {},
		"npm": {
			files: map[string]string{
				".npmrc":         "\ufeff; registry=https://old.example\r\nprefix=\r\nregistry = \"https://me:hunter2@npm.example:8443/a/\"\r\n//npm.example/:_authToken=hunter2\r\n@org:registry=https://mine.example\r\n",
				"project/.npmrc": "@org:registry='https://org.example/@org/' ; not https://comment.example\n",
			},
			hosts: "npm.example:8443 org.example", passedVars: []string{"npm_config_@org:registry=https://org.example/@org/", "npm_config_registry=https://npm.example:8443/a/"},
		},
		"the environment before the files": {
			files: map[string]string{".npmrc": "registry=https://file.example"}, env: map[string]string{"NPM_CONFIG_REGISTRY": "http://127.0.0.1:4873"},
			hosts: "localhost:4873", passedVars: []string{"npm_config_registry=http://127.0.0.1:4873"},
		},
		"go": {
			files: map[string]string{"goenv": "GOPROXY=https://me:hunter2@a.example|me:hunter2@b.example/go,direct\nGOPRIVATE=*.corp.example,git.example/x\nGOAUTH=hunter2\n"},
			hosts: "a.example b.example", passedVars: []string{"GOPRIVATE=*.corp.example,git.example/x", "GOPROXY=https://a.example|https://b.example/go,direct"},
		},
		"pip": {
			files: map[string]string{".config/pip/pip.conf": "[global]\nindex_url: https://hunter2@a.example/simple\nextra-index-url =\n    https://b.example/simple\n    https://me:hunter2@c.example/simple\ntimeout = 5\n"},
			hosts: "a.example b.example c.example", passedVars: []string{"PIP_EXTRA_INDEX_URL=https://b.example/simple https://c.example/simple", "PIP_INDEX_URL=https://a.example/simple"},
		},
		"pip under XDG_CONFIG_HOME": {
			files: map[string]string{"xdg/pip/pip.conf": "[global]\nindex-url = https://a.example"}, env: map[string]string{"XDG_CONFIG_HOME": "~/xdg"},
			hosts: "a.example", passedVars: []string{"PIP_INDEX_URL=https://a.example"},
		},
		"passwords as people type them": {
			env: map[string]string{
				"PIP_INDEX_URL": "https://me@corp.example:a,'hunter2@a.example/", "UV_INDEX_URL": "HTTPS://me:${X}hunter2@b.example/?token=hunter2",
				"UV_DEFAULT_INDEX": "https://me:a/b,hunter2@c.example/", "YARN_NPM_REGISTRY_SERVER": "https://me:12/hunter2@d.example/", "COREPACK_NPM_REGISTRY": "me:hunter2@e.example",
			},
			hosts: "a.example b.example", passedVars: []string{"PIP_INDEX_URL=https://a.example/", "UV_INDEX_URL=https://b.example/"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, entry := range os.Environ() {
				if name, _, _ := strings.Cut(entry, "="); name != "" && name != "TMPDIR" {
					t.Setenv(name, "")
				}
			}
			home := t.TempDir()
			t.Setenv("HOME", home)
			t.Setenv("GOENV", filepath.Join(home, "goenv"))
			for name, value := range c.env {
				t.Setenv(name, strings.Replace(value, "~", home, 1))
			}
			for name, content := range c.files {
				path := filepath.Join(home, name)
				if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
					t.Fatal("cannot write", path)
				}
			}
			hosts, env := registries(filepath.Join(home, "project"))
			if got := fmt.Sprint(hosts[len(strings.Fields(public)):]); got != "["+c.hosts+"]" {
				t.Errorf("the hosts beyond the public ones are %s, want %s", got, c.hosts)
			}
			if got := slices.Sorted(slices.Values(env)); !slices.Equal(got, c.passedVars) {
				t.Errorf("the variables are %q\nwant %q", got, c.passedVars)
			}
		})
	}
}
