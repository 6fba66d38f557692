package hold

import (
	"context"
	"slices"
	"strings"

	"github.com/belay-run/belay/internal/git"
	"github.com/belay-run/belay/internal/proc"
)

// protocols are those that git hands to the helper. git prints the URL of a
// push, and leaves its password out only if it starts with a plain scheme.
var protocols = []string{"belay", "belay+http", "belay+https"}

// divert returns what replaces a URL prefix so that git hands the URL to the helper.
func divert(prefix string) string {
	if strings.HasPrefix(prefix, "http://") || strings.HasPrefix(prefix, "https://") {
		return "belay+" + prefix
	}
	return "belay::" + prefix
}

// undivert is the URL that git gave the helper, as it was before divert.
func undivert(url string) string {
	if plain := strings.TrimPrefix(url, "belay+"); divert(plain) == url {
		return plain
	}
	return url
}

// rules returns the git settings that hold a push. They are passed both in GIT_CONFIG_PARAMETERS and
// in the file that GIT_CONFIG_SYSTEM names, since some tools overwrite the one and some the other.
func (s Spec) rules() (rules git.Config) {
	for _, prefix := range []string{"", "http://", "https://"} {
		rules = append(rules, git.Setting{Key: "url." + divert(prefix) + ".pushInsteadOf", Value: prefix})
	}
	for _, protocol := range protocols {
		rules = append(rules, git.Setting{Key: "protocol." + protocol + ".allow", Value: "always"})
	}
	return append(append(rules, git.DurableConfig...),
		// git lfs push talks to the server by itself.
		git.Setting{Key: "lfs.pushurl", Value: "file:///dev/null/held-by-belay"},
		git.Setting{Key: "include.path", Value: s.path("remotes.config")})
}

// writeRules covers what the rule for all URLs misses: a pushurl, to which
// pushInsteadOf does not apply, and the user's own longer prefixes.
func (s Spec) writeRules(ctx context.Context, configs git.Config) (proc.Env, error) {
	var rules git.Config
	for _, setting := range configs {
		rule := git.Setting{Key: "url." + divert(setting.Value), Value: setting.Value}
		switch {
		case strings.HasPrefix(setting.Key, "remote.") && strings.HasSuffix(setting.Key, ".pushurl") && setting.Value != "":
			rule.Key += ".insteadOf"
		case strings.HasPrefix(setting.Key, "url.") && strings.HasSuffix(setting.Key, ".pushinsteadof"):
			rule.Key += ".pushInsteadOf"
		default:
			continue
		}
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if err := s.writeFile("remotes.config", rules.File(), 0o600); err != nil {
		return nil, err
	}
	system, err := git.SystemConfigFile(ctx)
	if err != nil {
		return nil, err
	}
	// Of two equal prefixes git takes the one that it read first, and it reads the system's file first.
	first := s.rules()
	if system != "" {
		first = append(first, git.Setting{Key: "include.path", Value: system})
	}
	return proc.Env{"GIT_CONFIG_SYSTEM=" + s.path("system.config"), "GIT_CONFIG_NOSYSTEM=0"}, s.writeFile("system.config", first.File(), 0o600)
}
