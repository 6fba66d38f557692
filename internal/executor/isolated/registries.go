package isolated

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay-run/belay/internal/executor/policy"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// public are the registries that tools use unless they are told otherwise.
const public = `proxy.golang.org sum.golang.org registry.npmjs.org registry.yarnpkg.com pypi.org files.pythonhosted.org
	index.crates.io static.crates.io rubygems.org index.rubygems.org repo.packagist.org repo.maven.apache.org`

var (
	address = regexp.MustCompile(`https?://[^\s,|"']+`)
	setting = regexp.MustCompile(`(?m)^\s*([\w@.:-]*?[\w-])\s*=\s*"?(.*?)"?\s*$`)
)

// registries lists the hosts that packages come from, and the variables that
// lead the tools inside to the same ones. No password goes with them.
func registries(project string) (hosts []policy.Host, env proc.Env) {
	for name := range strings.FieldsSeq(public) {
		hosts = append(hosts, policy.Host{Name: name})
	}
	allow := func(value string) string {
		return address.ReplaceAllStringFunc(value, func(found string) string {
			u, err := url.Parse(found)
			host, hostErr := policy.ParseHost(found)
			if err != nil || hostErr != nil {
				return ""
			}
			hosts, u.User = append(hosts, host), nil
			return u.String()
		})
	}
	pass := func(name string, values ...string) {
		if value := allow(cmp.Or(values...)); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, name := range []string{"GOPROXY", "GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE", "GOTOOLCHAIN"} {
		pass(name, goSetting(name))
	}
	home := os.Getenv("HOME")
	npm := readSettings(cmp.Or(os.Getenv("npm_config_userconfig"), os.Getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(home, ".npmrc")), filepath.Join(project, ".npmrc"))
	pass("npm_config_registry", os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY"), npm["registry"])
	for key, value := range npm {
		if strings.HasSuffix(key, ":registry") {
			pass("npm_config_"+key, value)
		}
	}
	pip := readSettings("/etc/pip.conf", filepath.Join(home, ".pip/pip.conf"), filepath.Join(home, ".config/pip/pip.conf"), os.Getenv("PIP_CONFIG_FILE"))
	pass("PIP_INDEX_URL", os.Getenv("PIP_INDEX_URL"), pip["index-url"])
	pass("PIP_EXTRA_INDEX_URL", os.Getenv("PIP_EXTRA_INDEX_URL"), pip["extra-index-url"])
	for _, name := range []string{"UV_DEFAULT_INDEX", "UV_INDEX_URL", "COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"} {
		pass(name, os.Getenv(name))
	}
	return hosts, env
}

// goSetting is what go env would say, unless that is the default.
func goSetting(name string) string {
	dir, _ := os.UserConfigDir() // Without one there is no such file.
	return cmp.Or(os.Getenv(name), readSettings(cmp.Or(os.Getenv("GOENV"), filepath.Join(dir, "go", "env")))[name])
}

// readSettings reads lines of key = value, of which the last counts. The tools too pass over a file that they cannot read.
func readSettings(paths ...string) map[string]string {
	settings := map[string]string{}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		content, _ := text.Decode(data)
		for _, m := range setting.FindAllStringSubmatch(content, -1) {
			settings[m[1]] = m[2]
		}
	}
	return settings
}
