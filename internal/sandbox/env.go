package sandbox

import (
	"cmp"
	"context"
	"maps"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/sandbox/policy"
	"github.com/belay-run/belay/internal/sandbox/wire"
)

const (
	certificatesDir = wire.Root + "/certificates"
	identityFile    = ".config/git/config"
)

var (
	// passedVars keep the host's value, unless they are unset there.
	passedVars = []string{"LANG", "LC_ALL", "TZ"}
	// certificateVars each name a file of certificate authorities that the host trusts.
	certificateVars = strings.Fields("SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO")
	// cacheVars each get a directory in the persistent cache.
	cacheVars = strings.Fields("XDG_CACHE_HOME GOMODCACHE GOCACHE npm_config_cache pnpm_config_store_dir YARN_CACHE_FOLDER " +
		"BUN_INSTALL_CACHE_DIR PIP_CACHE_DIR CARGO_HOME GRADLE_USER_HOME")
)

// prepare makes the environment and the files that every start has.
func (s *Sandbox) prepare(ctx context.Context) error {
	const proxy, direct = "http://" + wire.Proxy, "localhost,127.0.0.1,::1"
	env := proc.Env{
		"HOME=" + wire.Home, "TMPDIR=/tmp", "HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "NO_PROXY=" + direct,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "no_proxy=" + direct,
		// Otherwise rm -r could not delete the cache, and npm would ask for hosts that it does not need.
		"GOFLAGS=" + strings.TrimSpace("-modcacherw "+goSetting("GOFLAGS")), "npm_config_update_notifier=false", "npm_config_audit=false",
	}.With(s.request.Env...)
	for _, name := range cacheVars {
		env = append(env, name+"="+wire.Cache+"/"+strings.ToLower(name))
	}
	// Before version 11, pnpm reads no variable of its own, and npm warns of the one that they share.
	s.request.Files[".config/pnpm/rc"] = "store-dir=" + env.Get("pnpm_config_store_dir") + "\n"
	for _, name := range certificateVars {
		if info, err := os.Stat(os.Getenv(name)); err == nil && info.Mode().IsRegular() {
			m := policy.Mount{Source: os.Getenv(name), Target: certificatesDir + "/" + name}
			s.mounts = append(s.mounts, m)
			env = append(env, name+"="+m.Target)
		}
	}
	var settings proc.Env
	s.registries, settings = registries(s.Dir.Root)
	env = env.With(settings...)
	for _, entry := range append(passedVars, s.Policy.Env...) {
		if value, set := os.LookupEnv(entry); set {
			env = append(env, entry+"="+value)
		} else if strings.Contains(entry, "=") {
			env = append(env, entry)
		}
	}
	if s.gateway.Inside != nil {
		// These come last, so that no entry of the policy hands the agent its key.
		inside := s.gateway.Inside(proxy)
		env = env.With(inside.Env...)
		s.request.Agent = inside.Config
		s.request.BaseURL, s.request.APIKey = inside.Config.BaseURL, inside.Config.APIKey
		maps.Copy(s.request.Files, inside.Files)
	}
	s.request.Env, s.request.Memory, s.request.Processes = env, int64(s.Policy.Limits.Memory), s.Policy.Limits.MaxPIDs()
	if s.Given != nil {
		s.registries = append(s.registries, s.Given.Registries...)
		s.request.Files[identityFile] = s.Given.Identity
		return nil
	}
	return s.setGitIdentity(ctx)
}

// setGitIdentity tells git inside who the user is, and refuses a repository whose filters a sandbox lacks.
func (s *Sandbox) setGitIdentity(ctx context.Context) error {
	config, err := s.Checkout.Config(ctx)
	if err != nil {
		return err
	}
	for _, name := range config.Subsections("filter") {
		if name == "lfs" || !config.Bool("filter."+name+".required", false) {
			continue
		}
		if used, err := s.Checkout.UsesFilter(ctx, name); used || err != nil {
			return cmp.Or(err, fault.Usage.Errorf("the repository needs the git filter %s, and a sandbox has none but Git LFS; use: --executor host", name))
		}
	}
	s.request.Files[identityFile] = string(git.Config{
		{Key: "user.name", Value: cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), config.Get("user.name"), "belay")},
		{Key: "user.email", Value: cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), config.Get("user.email"), os.Getenv("EMAIL"), "belay@localhost")},
		// A container's mounts may seem to be another user's.
		{Key: "safe.directory", Value: "*"},
	}.File())
	return nil
}
