package fence

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/belay-run/belay/internal/agent"
	"github.com/belay-run/belay/internal/agent/providers"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
)

func temporary(env proc.Env) []string {
	dirs := []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm", env.Get("XDG_RUNTIME_DIR")}
	if runtime.GOOS == "darwin" {
		dirs = append(dirs, "/var/folders")
	}
	return dirs
}

// cache is where a program keeps packages or build output.
type cache struct {
	program string
	// variable, if it is set in the environment, names the directory in place of inHome.
	variable, inHome string
}

// knownCaches are those that can lie outside the user's cache directory.
var knownCaches = []cache{
	{"go", "GOPATH", "go/pkg"}, {"go", "GOMODCACHE", ""}, {"go", "GOCACHE", ""},
	{"npm", "npm_config_cache", ".npm"}, {"npm", "NPM_CONFIG_CACHE", ""}, {"yarn", "", ".yarn"}, {"yarn", "YARN_CACHE_FOLDER", ""},
	{"pnpm", "PNPM_HOME", ".local/share/pnpm"}, {"pnpm", "", ".local/state/pnpm"}, {"", "", "Library/pnpm"}, {"", "", ".pnpm-store"},
	{"bun", "BUN_INSTALL_CACHE_DIR", ".bun/install/cache"}, {"deno", "DENO_DIR", ""}, {"", "PLAYWRIGHT_BROWSERS_PATH", ""},
	{"cargo", "CARGO_HOME", ".cargo"}, {"rustup", "RUSTUP_HOME", ".rustup"}, {"cargo", "CARGO_TARGET_DIR", ""},
	{"", "PIP_CACHE_DIR", ""}, {"uv", "UV_CACHE_DIR", ""}, {"uv", "UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"},
	{"", "VIRTUAL_ENV", ""}, {"pipenv", "WORKON_HOME", ".local/share/virtualenvs"},
	{"java", "", ".m2/repository"}, {"java", "", ".m2/wrapper"}, {"java", "GRADLE_USER_HOME", ".gradle"},
	{"sbt", "", ".sbt"}, {"sbt", "", ".ivy2"}, {"", "", ".android"}, {"", "", ".konan"},
	{"dotnet", "NUGET_PACKAGES", ".nuget/packages"}, {"dotnet", "", ".dotnet"}, {"dotnet", "", ".local/share/NuGet"},
	{"bundle", "BUNDLE_USER_HOME", ".bundle"}, {"", "GEM_HOME", ".gem"}, {"", "COMPOSER_CACHE_DIR", ".composer/cache"},
	{"dart", "PUB_CACHE", ".pub-cache"}, {"mix", "HEX_HOME", ".hex"}, {"stack", "STACK_ROOT", ".stack"}, {"", "CABAL_DIR", ".cabal"},
	{"", "CCACHE_DIR", ".ccache"}, {"", "SCCACHE_DIR", ""}, {"conan", "CONAN_HOME", ".conan2"}, {"", "", ".docker/buildx"},
	{"", "", "Library/Developer/Xcode/DerivedData"},
}

// caches lists the package and build caches. It makes the missing ones of installed programs, which could not do that inside the fence.
func caches(env proc.Env) []string {
	dirs := []string{made(cmp.Or(env.Get("XDG_CACHE_HOME"), inHome(env, ".cache"))), inHome(env, "Library/Caches")}
	for _, c := range knownCaches {
		dir := c.dir(env)
		if dir != "" && !exists(dir) && installed()[c.program] {
			made(dir)
		}
		dirs = append(dirs, dir)
	}
	return dirs
}

func (c cache) dir(env proc.Env) string {
	dir := env.Get(c.variable)
	switch {
	case !filepath.IsAbs(dir):
		return inHome(env, c.inHome)
	case c.variable == "GOPATH":
		// The rest of it may hold the user's projects.
		return filepath.Join(filepath.SplitList(dir)[0], "pkg")
	}
	return dir
}

// installed has those programs of knownCaches that are on the PATH.
var installed = sync.OnceValue(func() map[string]bool {
	found := map[string]bool{}
	for _, c := range knownCaches {
		_, err := proc.Find(c.program)
		found[c.program] = err == nil
	}
	return found
})

// inHome returns "" if there is no name or no home directory.
func inHome(env proc.Env, name string) string {
	if home := env.Get("HOME"); name != "" && filepath.IsAbs(home) {
		return filepath.Join(home, name)
	}
	return ""
}

// made creates a directory if it is missing, and returns its path.
func made(dir string) string {
	if filepath.IsAbs(dir) {
		_ = os.MkdirAll(dir, 0o700) // A program that needs it says so itself.
	}
	return dir
}

// agentSettings lists where an agent keeps its settings and conversations. A command may be any of the agents.
func agentSettings(provider agent.Provider, env proc.Env) (paths []string) {
	for _, kind := range providers.All() {
		if kind.Settings == nil || kind.Name != provider && !provider.HasCommand() {
			continue
		}
		dirs, files := kind.Settings(env)
		for _, dir := range dirs {
			if kind.Name == provider {
				made(dir)
			}
		}
		paths = append(append(paths, dirs...), files...)
	}
	return paths
}

// allowed returns the paths of fence.allow. One that is missing is made as a directory.
func allowed(allow []string, env proc.Env) (paths []string) {
	for _, path := range allow {
		if rest, found := strings.CutPrefix(path, "~"); found {
			path = inHome(env, "."+rest)
		}
		paths = append(paths, made(path))
	}
	return paths
}

// localRemotes lists the git directories of the remotes that are paths on this machine, those of submodules too.
func localRemotes(checkout *git.Repo, config git.Config) (dirs []string) {
	var urls []git.URL
	for _, remote := range config.Subsections("remote") {
		urls = append(urls, config.PushURLs(remote)...)
	}
	for _, submodule := range config.Subsections("submodule") {
		urls = append(urls, config.FetchURL(config.Get("submodule."+submodule+".url")))
	}
	for _, url := range urls {
		if host, path := url.Split(); host == "" && path != "" {
			dirs = append(dirs, gitDirAt(checkout, strings.TrimPrefix(path, "file://")))
		}
	}
	return dirs
}

// gitDirAt finds the repository that git would push to at path. It returns "" if there is none.
func gitDirAt(checkout *git.Repo, path string) string {
	if rest, found := strings.CutPrefix(path, "~/"); found {
		path = inHome(proc.Environ(), rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(string(checkout.Top), path)
	}
	for _, suffix := range []string{"/.git", "", ".git/.git", ".git"} {
		if exists(filepath.Join(path+suffix, "objects")) {
			return path + suffix
		}
	}
	return ""
}

// signingHome is GnuPG's directory if commits or tags are signed with it, since it takes its locks there.
func signingHome(config git.Config) []string {
	signs := config.Bool("commit.gpgsign", false) || config.Bool("tag.gpgsign", false)
	if !signs || config.Get("gpg.format") == "ssh" {
		return nil
	}
	env := proc.Environ()
	return []string{cmp.Or(env.Get("GNUPGHOME"), inHome(env, ".gnupg"))}
}
