package sandbox

import (
	"cmp"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/text"
)

// public are the registries that tools use unless they are told otherwise.
const public = `proxy.golang.org sum.golang.org registry.npmjs.org registry.yarnpkg.com pypi.org files.pythonhosted.org
	index.crates.io static.crates.io rubygems.org index.rubygems.org repo.packagist.org repo.maven.apache.org`

var (
	systemPip = "/etc/pip.conf"

	address = text.Pattern(`(?i)https?://[^\s,|"']+`)
	login   = text.Pattern(`://[^/\s]*@`)
	// strayLogin matches what is left of a login that is not valid in a URL. An npm scope's @ follows a slash.
	strayLogin = text.Pattern(`[^/]@`)
	// bareProxy is an entry of GOPROXY to which Go adds the scheme.
	bareProxy = text.Pattern(`(^|[,|])([^/,|]*\.)`)
	// A setting goes on in the indented lines after it that have no key.
	setting = text.Pattern(`(?m)^[ \t]*((?:@[\w.-]+:)?[\w.-]+)[ \t]*[=:](.*(?:\n[ \t]+\w+://.*)*)`)
	comment = text.Pattern(`\s[;#].*`)
)

// registries lists the hosts that packages come from, and the variables that
// lead the tools inside to the same ones. No password goes with them.
func registries(project string) (hosts []policy.Host, env proc.Env) {
	for name := range strings.FieldsSeq(public) {
		hosts = append(hosts, policy.Host{Name: name})
	}
	pass := func(name string, values ...string) {
		if value, named := withoutLogins(cmp.Or(values...)); value != "" {
			hosts = append(hosts, named...)
			env = append(env, name+"="+value)
		}
	}
	pass("GOPROXY", bareProxy().ReplaceAllString(goSetting("GOPROXY"), "${1}https://$2"))
	for _, name := range []string{"GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE", "GOTOOLCHAIN"} {
		pass(name, goSetting(name))
	}
	home := os.Getenv("HOME")
	userNpmrc := cmp.Or(os.Getenv("npm_config_userconfig"), os.Getenv("NPM_CONFIG_USERCONFIG"), filepath.Join(home, ".npmrc"))
	npm := readSettings(userNpmrc, filepath.Join(project, ".npmrc"))
	pass("npm_config_registry", os.Getenv("npm_config_registry"), os.Getenv("NPM_CONFIG_REGISTRY"), npm["registry"])
	for _, key := range slices.Sorted(maps.Keys(npm)) {
		if strings.HasSuffix(key, ":registry") {
			pass("npm_config_"+key, npm[key])
		}
	}
	pip := readSettings(systemPip, filepath.Join(home, ".pip/pip.conf"),
		filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "pip/pip.conf"), os.Getenv("PIP_CONFIG_FILE"))
	pass("PIP_INDEX_URL", os.Getenv("PIP_INDEX_URL"), pip["index-url"], pip["index_url"])
	pass("PIP_EXTRA_INDEX_URL", os.Getenv("PIP_EXTRA_INDEX_URL"), pip["extra-index-url"], pip["extra_index_url"])
	for _, name := range []string{"UV_DEFAULT_INDEX", "UV_INDEX_URL", "COREPACK_NPM_REGISTRY", "YARN_NPM_REGISTRY_SERVER"} {
		pass(name, os.Getenv(name))
	}
	return hosts, env
}

// withoutLogins takes the logins and queries out of a setting's URLs. It gives nothing where it cannot tell what is secret.
func withoutLogins(value string) (clean string, hosts []policy.Host) {
	value = login().ReplaceAllString(value, "://")
	sound := !strayLogin().MatchString(value)
	clean = address().ReplaceAllStringFunc(value, func(found string) string {
		u, err := url.Parse(found)
		host, hostErr := policy.ParseHost(found)
		if err != nil || hostErr != nil {
			sound = false
			return ""
		}
		hosts = append(hosts, host)
		u.RawQuery = ""
		return u.String()
	})
	if !sound {
		return "", nil
	}
	return clean, hosts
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
		for _, m := range setting().FindAllStringSubmatch(content, -1) {
			settings[m[1]] = strings.Trim(strings.Join(strings.Fields(comment().ReplaceAllString(m[2], "")), " "), `"'`)
		}
	}
	return settings
}
