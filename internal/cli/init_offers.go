package cli

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay-run/belay/internal/app/setup"
	"github.com/belay-run/belay/internal/config"
	"github.com/belay-run/belay/internal/project"
	"github.com/belay-run/belay/internal/text"
)

// offer asks a person at a terminal about each of the offers of a new project, and saves those that are taken.
func (a *invocation) offer(cmd *cobra.Command, started setup.Started) (setup.Started, error) {
	if !a.canAsk() || started.Existed {
		return started, nil
	}
	ctx, answers, values := cmd.Context(), bufio.NewReader(cmd.InOrStdin()), map[config.Name]string{}
	if check := started.Offers.Check; check != "" && a.confirm(ctx, answers, "Should "+strong(check)+" pass before a task is done?", true) {
		values[config.CheckCommand] = check
	}
	reviewer := string(started.Offers.Reviewer)
	if reviewer != "" && a.confirm(ctx, answers, "Should "+strong(reviewer)+" review each task before anything is pushed? It uses your account there.", true) {
		values[config.ReviewEnabled], values[config.ReviewProvider] = "true", reviewer
	}
	changes, err := config.Parse(values)
	if err = cmp.Or(err, context.Cause(ctx)); err != nil || len(changes) == 0 {
		return started, err
	}
	updated, err := setup.Init(ctx, a.dir, a.by(), changes)
	if err != nil {
		return started, err
	}
	started.Settings, started.Offers = updated.Settings, updated.Offers
	teamFile := started.Offers.TeamFile
	if teamFile == "" || !a.confirm(ctx, answers, "Write that to "+strong(config.TeamFileName)+", to commit it for your team?", false) {
		return started, context.Cause(ctx)
	}
	started.Offers.TeamFile = ""
	return started, a.inProject(func(ctx context.Context, p *project.Project, _ []string) error {
		_, err := p.Settings.ExportTo(ctx, teamFile)
		return err
	})(cmd, nil)
}

// canAsk reports whether a person is there to answer.
func (a *invocation) canAsk() bool {
	return !a.json && a.err.terminal() && term.IsTerminal(int(os.Stdin.Fd()))
}

// confirm asks until it has an answer. An empty line gives usual. The end of the input is no, and so is the end of ctx.
func (a *invocation) confirm(ctx context.Context, answers *bufio.Reader, question string, usual bool) bool {
	choices := " [y/N] "
	if usual {
		choices = " [Y/n] "
	}
	for ctx.Err() == nil {
		a.err.prompt(question + choices)
		read := make(chan string, 1)
		go func() {
			line, err := answers.ReadString('\n')
			if err != nil {
				line = "no"
			}
			read <- line
		}()
		select {
		case <-ctx.Done():
		case line := <-read:
			switch strings.ToLower(strings.TrimSpace(line)) {
			case "":
				return usual
			case "y", "yes":
				return true
			case "n", "no":
				return false
			}
		}
	}
	return false
}

func (p *printer) offers(offers setup.Offers) {
	var rows [][]string
	if offers.Check != "" {
		rows = append(rows, []string{"To have its tests pass before a task is done:", strong("belay require-check " + text.ShellWord(offers.Check))})
	}
	if offers.Reviewer != "" {
		rows = append(rows, []string{"To have a second agent review each task:", strong("belay review gate --enable --provider " + string(offers.Reviewer))})
	}
	if offers.TeamFile != "" && rows != nil {
		rows = append(rows, []string{"To share the settings with your team:", strong("belay config export " + config.TeamFileName)})
	}
	p.table("", rows)
}
