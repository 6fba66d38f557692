package cli

import (
	"context"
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
	var name, role string
	create := &cobra.Command{
		Use: "create", Short: "Make a token, which is shown once", Args: cobra.NoArgs, Example: "  belay token create --role viewer --name grafana",
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			issued, err := p.Tokens.Create(ctx, name, access.Role(strings.ToLower(role)))
			if err != nil {
				return err
			}
			return show(a, issued, func() {
				a.err.line("Token %d, as %s. belay keeps only its hash. Send it as: Authorization: Bearer TOKEN", issued.ID, issued.Role)
				a.out.verbatim(string(issued.Secret))
			})
		}),
	}
	create.Flags().StringVar(&role, "role", "", "viewer reads; operator also runs, and changes tasks and decisions; admin also settings and tokens")
	create.Flags().StringVar(&name, "name", "", "who or what it is for")
	cobra.CheckErr(create.MarkFlagRequired("role"))
	cobra.CheckErr(create.RegisterFlagCompletionFunc("role", fixedChoices(text.Convert[string](access.Roles())...)))
	list := &cobra.Command{
		Use: "list", Short: "List the tokens", Args: cobra.NoArgs,
		RunE: a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
			tokens, err := p.Tokens.List(ctx)
			if err != nil {
				return err
			}
			return show(a, append([]*access.Token{}, tokens...), func() { a.out.tokens(tokens) })
		}),
	}
	revoke := &cobra.Command{
		Use: "revoke ID", Short: "End a token at once", Args: cobra.ExactArgs(1),
		RunE: a.inProject(func(ctx context.Context, p *project.Project, args []string) error {
			id, err := strconv.Atoi(args[0])
			if err != nil {
				return fault.Usage.Errorf("a token is revoked by its id; see: belay token list")
			}
			token, err := p.Tokens.Revoke(ctx, access.TokenID(id))
			if err != nil {
				return err
			}
			return show(a, token, func() { a.out.line("Revoked token %d.", id) })
		}),
	}
	return group("token", "Let people and programs into the hub", create, list, revoke)
}

func (p *printer) tokens(tokens []*access.Token) {
	if len(tokens) == 0 {
		p.line("There are no tokens. Make one with: %s", strong("belay token create --role viewer"))
		return
	}
	rows := [][]string{header("ID", "ROLE", "CREATED", "NAME")}
	for _, t := range tokens {
		rows = append(rows, []string{strconv.Itoa(int(t.ID)), string(t.Role), t.CreatedAt.Local().Format(time.DateTime), t.Name})
	}
	p.table("", rows)
}
