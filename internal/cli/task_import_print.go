package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/record"
	"github.com/belay-run/belay/internal/task"
	"github.com/belay-run/belay/internal/text"
)

// after lists what a task depends on, for a table.
func (t listedTask) after() string {
	listed := task.Join(t.DependsOn, ",")
	if len(t.Earlier) == 0 {
		return listed
	}
	return strings.TrimSpace(listed + " task " + task.Join(t.Earlier, ","))
}

func (p *printer) imported(result imported) {
	verb, rows := "Added", [][]string{header("ID", "PRIORITY", "AFTER", "TITLE", "DESCRIPTION")}
	if result.DryRun {
		verb, rows[0][0] = "Would add", faint("#")
	}
	for _, t := range result.Tasks {
		rows = append(rows, []string{t.ID.String(), strconv.Itoa(t.Priority), t.after(), text.Line(t.Title, 70),
			text.Line(t.Description, 40)})
	}
	if len(result.Tasks) > 0 {
		p.table("", withoutEmpty(2, withoutEmpty(4, rows)))
	}
	// A check is a command that belay will run, so it is shown whole.
	for _, t := range result.Tasks {
		for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
			p.line("Task %d has its own %s: %s", t.ID, name, text.Line(t.Settings[name], record.MaxText))
		}
	}
	p.line("%s %s.", verb, text.Count(len(result.Tasks), "task"))
	p.leftOut(result)
}

// leftOut prints what an import did not take from its file.
func (p *printer) leftOut(result imported) {
	if n := len(result.Known); n > 0 {
		p.line("Left out %s imported before: %s. To add such tasks anyway, give --again.", text.Count(n, "task"), text.Line(task.Join(result.Known, ", "), 200))
	}
	if result.Finished > 0 {
		p.line("Left out %s.", text.Count(result.Finished, "finished task"))
	}
	if n := len(result.Passed); n > 0 {
		lines := make([]string, n)
		for i, number := range result.Passed {
			lines[i] = "line " + strconv.Itoa(number)
		}
		p.line("%s", warn(fmt.Sprintf("Left out %s with no box or no task id, or under a ticked box: %s.", text.Count(n, "item"), text.Paths(lines, n))))
	}
	if n := len(result.UnknownKeys); n > 0 {
		p.line("Passed over %s: %s.", text.Count(n, "unknown key"), text.Line(strings.Join(result.UnknownKeys, ", "), 1000))
	}
	for _, remark := range result.Remarks {
		p.line("%s", warn(fmt.Sprintf("Line %d: %s.", remark.Line, text.Line(remark.Text, 1000))))
	}
}
