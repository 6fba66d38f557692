package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"github.com/belay-run/belay/internal/api"
	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// printer writes for people. Styles are dropped where the destination is no
// terminal, or NO_COLOR is set. The caller passes text that belay did not write through text.Safe.
type printer struct {
	raw, styled io.Writer
	// failure is the first write that failed.
	failure error
	// command, if set, stands for "belay" in the commands that are suggested.
	command string
	// all shows every way out of a pause, and not just the likeliest.
	all bool
	// results makes a summary begin with the agent's last message.
	results bool
}

var suggested = text.Pattern(`belay (task|run|stop|report|diff|review|decision|salvage|status|config|worktree|events|cost|doctor|undo|redo|history|require-c\w+)\b`)

func newPrinter(w io.Writer) *printer {
	styled := &colorprofile.Writer{Forward: w, Profile: colorprofile.Env(os.Environ())}
	p := &printer{raw: w, styled: styled}
	if !p.terminal() || os.Getenv("NO_COLOR") != "" {
		styled.Profile = colorprofile.NoTTY
	}
	return p
}

func (p *printer) terminal() bool {
	f, ok := p.raw.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func (p *printer) line(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	if p.command != "" {
		line = suggested().ReplaceAllStringFunc(line, func(s string) string { return p.command + strings.TrimPrefix(s, "belay") })
	}
	p.verbatim(line)
}

func (p *printer) verbatim(line string) { p.prompt(line + "\n") }

// prompt prints without ending the line.
func (p *printer) prompt(s string) {
	if _, err := io.WriteString(p.styled, s); p.failure == nil {
		p.failure = err
	}
}

func header(names ...string) []string {
	for i, name := range names {
		names[i] = faint(name)
	}
	return names
}

// block prints foreign text of several lines under a heading.
func (p *printer) block(heading, body string) {
	if body = strings.TrimSpace(body); body != "" {
		p.line("\n%s\n  %s", strong(heading), strings.ReplaceAll(text.Safe(body), "\n", "\n  "))
	}
}

// quote prints foreign text with its lines kept, indented.
func (p *printer) quote(body string) {
	if body = strings.Trim(strings.TrimRight(body, " \t\r\n"), "\n"); body != "" {
		p.verbatim("  " + strings.ReplaceAll(text.Safe(body), "\n", "\n  "))
	}
}

func (p *printer) remedies(ways []api.Way) {
	var rows [][]string
	for _, way := range ways {
		rows = append(rows, []string{way.To + ":", strong(text.Safe(way.Command))})
	}
	p.table("  ", rows)
}

// patch copies a diff. A terminal gets it safe and coloured; a pipe gets the
// exact bytes, so that it still applies.
func (p *printer) patch(write func(io.Writer) error) error {
	if !p.terminal() {
		return write(p.raw)
	}
	r, w := io.Pipe()
	go func() { w.CloseWithError(write(w)) }()
	lines := bufio.NewReader(r)
	for {
		line, err := lines.ReadString('\n')
		if line == "" && errors.Is(err, io.EOF) {
			return nil
		} else if line == "" {
			return err
		}
		line = strings.TrimSuffix(text.Safe(line), "\n")
		switch {
		case strings.HasPrefix(line, "+"):
			line = good(line)
		case strings.HasPrefix(line, "-"):
			line = bad(line)
		case strings.HasPrefix(line, "diff "):
			line = strong(line)
		}
		p.verbatim(line)
	}
}

// show prints value as JSON if --json was given, and otherwise calls forPeople.
func show(a *invocation, value any, forPeople func()) error {
	if !a.json {
		forPeople()
		return nil
	}
	encoder := json.NewEncoder(a.out.raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// showResult is show for the result of a call. If the call failed, it prints nothing and returns err.
func showResult(a *invocation, value any, err error, forPeople func()) error {
	if err != nil {
		return err
	}
	return show(a, value, forPeople)
}

// list prints a table, or the message on stderr if the table has only its header.
func (a *invocation) list(rows [][]string, ifEmpty string, args ...any) {
	if len(rows) == 1 {
		a.err.line(ifEmpty, args...)
		return
	}
	a.out.table("", rows)
}

func (p *printer) warnings(warnings ...string) {
	for _, warning := range warnings {
		p.line("%s %s", warn("warning:"), text.Safe(warning))
	}
}

func style() lipgloss.Style  { return lipgloss.NewStyle().TabWidth(lipgloss.NoTabConversion) }
func strong(s string) string { return style().Bold(true).Render(s) }
func faint(s string) string  { return style().Faint(true).Render(s) }
func good(s string) string   { return style().Foreground(lipgloss.Green).Render(s) }
func warn(s string) string   { return style().Foreground(lipgloss.Yellow).Render(s) }
func bad(s string) string    { return style().Foreground(lipgloss.Red).Render(s) }

// byStatus colours s as status deserves.
func byStatus(status task.Status, reason task.Reason, s string) string {
	switch {
	case status == task.Failed:
		return bad(s)
	case reason != "" || status == task.InProgress:
		return warn(s)
	case status == task.Done:
		return good(s)
	}
	return s
}

func outcome(t *record.Task) string {
	if t.LeftBranch != "" {
		return warn(t.Outcome())
	}
	return byStatus(t.Status, t.Reason, t.Outcome())
}

func dollars(usd *float64) string {
	if usd == nil {
		return "-"
	}
	if *usd < 1 {
		return fmt.Sprintf("$%.4f", *usd)
	}
	return fmt.Sprintf("$%.2f", *usd)
}
