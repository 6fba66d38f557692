package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay-run/belay/internal/access"
	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

func (a *invocation) tokenCommand() *cobra.Command {
	var name, role, expires string
	create := command("create", "Make a token, which is shown once", cobra.NoArgs)
	create.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		lasts, err := parseDays(expires)
		if err != nil {
			return err
		}
		issued, err := p.Tokens.Create(ctx, name, access.Role(strings.ToLower(role)), lasts)
		return showResult(a, issued, err, func() {
			a.err.line("Token %d, as %s; it expires: %s. belay keeps only its hash. Send it as: Authorization: Bearer TOKEN",
				issued.ID, issued.Role, expiry(&issued.Token))
			a.out.verbatim(string(issued.Secret))
		})
	})
	create.Flags().StringVar(&role, "role", "", "viewer reads; operator also runs, and changes tasks and decisions; admin also settings and tokens")
	create.Flags().StringVar(&name, "name", "", "who or what it is for")
	create.Flags().StringVar(&expires, "expires", fmt.Sprint(access.DefaultDays, "d"), "after so many `DAYS`, or never")
	cobra.CheckErr(create.MarkFlagRequired("role"))
	cobra.CheckErr(create.RegisterFlagCompletionFunc("role", fixedChoices(text.Convert[string](access.Roles())...)))
	list := command("list", "List the tokens", cobra.NoArgs)
	list.RunE = a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		tokens, err := p.Tokens.List(ctx)
		return showResult(a, tokens, err, func() { a.out.tokens(tokens) })
	})
	revoke := command("revoke ID", "End a token at once", cobra.ExactArgs(1))
	revoke.RunE = a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
		id, err := strconv.Atoi(args[0])
		if err != nil {
			return fault.Usage.Errorf("a token is revoked by its id; see: belay token list")
		}
		token, err := p.Tokens.Revoke(ctx, access.TokenID(id))
		return showResult(a, token, err, func() { a.out.line("Revoked token %d.", id) })
	})
	return group("token", "Let people and programs into the hub", create, list, revoke)
}

func (p *printer) tokens(tokens []*access.Token) {
	if len(tokens) == 0 {
		p.line("There are no tokens. Make one with: %s", strong("belay token create --role viewer"))
		return
	}
	rows := [][]string{header("ID", "ROLE", "CREATED", "EXPIRES", "NAME")}
	for _, t := range tokens {
		rows = append(rows, []string{strconv.Itoa(int(t.ID)), string(t.Role), t.CreatedAt.Local().Format(time.DateTime), expiry(t), t.Name})
	}
	p.table("", rows)
}

func parseDays(value string) (access.Days, error) {
	if strings.EqualFold(value, "never") {
		return access.Forever, nil
	}
	days, err := strconv.Atoi(strings.TrimSuffix(strings.ToLower(value), "d"))
	if err != nil || days < 1 {
		return 0, fault.Usage.Errorf("--expires takes a number of days, as in 30d, or never")
	}
	return access.Days(days), nil
}

func expiry(t *access.Token) string {
	switch {
	case t.ExpiresAt.IsZero():
		return "never"
	case t.Expired():
		return "expired"
	}
	return t.ExpiresAt.Local().Format(time.DateOnly)
}
