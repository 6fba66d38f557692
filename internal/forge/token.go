package forge

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/proc"
	"github.com/belay-run/belay/internal/text"
)

// findToken sets s.token from the environment or, for GitHub, from gh.
func (s *site) findToken(ctx context.Context, host string) error {
	variables := []string{"GITEA_TOKEN", "FORGEJO_TOKEN"}
	if host == dotCom || strings.HasSuffix(host, tenancy) {
		variables = []string{"GH_TOKEN", "GITHUB_TOKEN"}
	} else if s.kind == GitHub {
		variables = []string{"GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
	}
	s.token = cmp.Or(os.Getenv(variables[0]), os.Getenv(variables[1]))
	if s.token == "" && s.kind == GitHub {
		s.token = tokenFromGH(ctx, host)
	}
	if s.token != "" {
		return nil
	}
	remedy := "set " + variables[0]
	if s.kind == GitHub {
		remedy += " or run: gh auth login --hostname " + host
	}
	return fault.Usage.Errorf("there is no token for %s; %s", host, remedy)
}

// tokenFromGH returns the token that the gh program has for host, or "".
func tokenFromGH(ctx context.Context, host string) string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	out := &text.TailBuffer{Limit: 4096}
	exit, err := proc.Run(ctx, proc.Command{
		Argv: []string{"gh", "auth", "token", "--hostname", host},
		// gh can answer for another host with github.com's token, if it sees one.
		Env:    proc.Environ().Without("GH_TOKEN", "GITHUB_TOKEN"),
		Stdout: out,
	})
	if err != nil || exit.Code != 0 {
		return ""
	}
	return strings.TrimSpace(out.String())
}
