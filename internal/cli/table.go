package cli

import (
	"os"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// table aligns rows in columns.
func (p *printer) table(indent string, rows [][]string) {
	widths := columnWidths(rows)
	for _, row := range rows {
		p.row(indent, row, widths)
	}
}

func columnWidths(rows [][]string) map[int]int {
	widths := map[int]int{}
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	return widths
}

func (p *printer) row(line string, cells []string, widths map[int]int) {
	for i, cell := range cells {
		line += cell + strings.Repeat(" ", widths[i]-lipgloss.Width(cell)+2)
	}
	p.line("%s", strings.TrimRight(line, " "))
}

// width is that of the terminal, or 0 if there is none.
func (p *printer) width() int {
	if f, ok := p.raw.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// foldedTable is a table whose last two columns go below each row where a terminal is too narrow for them.
func (p *printer) foldedTable(rows [][]string) {
	widths, need, last := columnWidths(rows), 0, len(rows[0])-2
	for _, width := range widths {
		need += width + 2
	}
	if p.width() == 0 || need-2 <= p.width() {
		p.table("", rows)
		return
	}
	for i, row := range rows {
		p.row("", row[:last], widths)
		for j, name := range []string{"left", "next"} {
			if cell := row[last+j]; i > 0 && ansi.Strip(cell) != "-" {
				p.line("    %s %s", faint(name+":"), cell)
			}
		}
	}
}

// fields is a table of names and values that leaves out the empty ones.
func (p *printer) fields(indent string, rows [][]string) {
	p.table(indent, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

// withoutEmpty drops a column that has nothing below its header.
func withoutEmpty(column int, rows [][]string) [][]string {
	if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
		return rows
	}
	for i := range rows {
		rows[i] = slices.Delete(rows[i], column, column+1)
	}
	return rows
}
