package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"

	"github.com/belay-run/belay/internal/attempt"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// liveView is the lines that stay at the bottom of the terminal: the running tasks, and the merge queue.
type liveView struct {
	// tasks are in the order that they started, and queue in the order that they will merge.
	tasks                []attempt.Progress
	queue                []task.ID
	usd                  *float64
	width, height, frame int
}

type (
	tick    struct{}
	closing struct{}
)

func nextTick() tea.Cmd {
	return tea.Tick(120*time.Millisecond, func(time.Time) tea.Msg { return tick{} })
}

func (v liveView) Init() tea.Cmd { return nextTick() }

func (v liveView) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case attempt.Progress:
		v.follow(msg)
	case closing:
		v.tasks = nil
	case tea.WindowSizeMsg:
		v.width, v.height = msg.Width, msg.Height
	case tick:
		v.frame++
		return v, nextTick()
	}
	return v, nil
}

func (v *liveView) follow(p attempt.Progress) {
	v.usd = p.USD
	if p.Phase != task.Queued {
		v.queue = slices.DeleteFunc(v.queue, func(id task.ID) bool { return id == p.TaskID })
	} else if !slices.Contains(v.queue, p.TaskID) {
		v.queue = append(v.queue, p.TaskID)
	}
	switch i := slices.IndexFunc(v.tasks, func(t attempt.Progress) bool { return t.TaskID == p.TaskID }); {
	case i < 0 && p.Phase != "":
		v.tasks = append(v.tasks, p)
	case i < 0:
	case p.Phase == "":
		v.tasks = slices.Delete(v.tasks, i, i+1)
	default:
		if p.Action == "" && p.Phase == v.tasks[i].Phase {
			p.Action = v.tasks[i].Action
		}
		v.tasks[i] = p
	}
}

func (v liveView) View() tea.View {
	// A terminal may not tell its size.
	width, room := cmp.Or(v.width, 80)-1, max(cmp.Or(v.height, 24)-3, 1)
	var lines, footer []string
	for _, t := range v.tasks[:min(len(v.tasks), room)] {
		spinner := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		name := strong(text.Line(t.Title, max(min(width/3, width-50), 10)))
		if t.TaskID != 0 {
			name = fmt.Sprintf("task %d %s", t.TaskID, name)
		}
		line := fmt.Sprintf("%c %s  %s · %s", spinner[v.frame%len(spinner)], name, t.Phase, time.Since(t.Since).Round(time.Second))
		if t.Spent.USD != nil {
			line += " · " + dollars(t.Spent.USD)
		} else if tokens := t.Spent.Tokens(); tokens > 0 {
			line += " · " + humanize.Comma(tokens) + " tokens"
		}
		action := faint(text.Line(t.Action, 200))
		if len(v.tasks) > 1 {
			lines = append(lines, line+"  "+action)
			continue
		}
		if v.usd != nil && *v.usd != t.Spent.Dollars() {
			line += " · " + dollars(v.usd) + " in all"
		}
		lines = append(lines, line, "  "+action)
	}
	if more := len(v.tasks) - room; more > 0 {
		footer = append(footer, fmt.Sprintf("and %d more", more))
	}
	if len(v.queue) > 0 {
		footer = append(footer, "merge queue: "+task.Join(v.queue, ", "))
	}
	if v.usd != nil {
		footer = append(footer, dollars(v.usd)+" in all")
	}
	if len(v.tasks) > 1 && footer != nil {
		lines = append(lines, "  "+strings.Join(footer, " · "))
	}
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], width, "…")
	}
	return tea.NewView(strings.Join(lines, "\n"))
}
