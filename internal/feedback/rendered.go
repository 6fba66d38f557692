package feedback

import (
	"html"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	markdown "github.com/yuin/goldmark/text"

	"github.com/belay-run/belay/internal/text"
)

// maxDepth bounds the nesting of lists and quotes that is kept.
const maxDepth = 40

// markup matches a comment of HTML, also one that never ends, and a tag with its attributes.
var markup = text.Pattern(`(?s)<!--.*?(-->|$)|<[!?/a-zA-Z](?:"[^"]*"|'[^']*'|[^>])*(>|$)`)

// Rendered is what a person sees of Markdown on a forge, as plain Markdown again. It is built from the visible parts,
// and so lacks comments, tags, the titles of links, the texts of images and unused definitions.
func Rendered(source string) string {
	page := page(text.Head(Visible(source), maxQuote))
	return strings.TrimSpace(Visible(page.children(goldmark.DefaultParser().Parse(markdown.NewReader(page)), 0)))
}

// page is the source that the nodes point into.
type page []byte

func (p page) children(parent ast.Node, depth int) string {
	var b strings.Builder
	for node := parent.FirstChild(); node != nil && depth < maxDepth; node = node.NextSibling() {
		if node.Type() == ast.TypeBlock {
			b.WriteString(p.block(node, depth+1))
		} else {
			b.WriteString(p.inline(node, depth+1))
		}
	}
	return b.String()
}

func (p page) block(node ast.Node, depth int) string {
	inner := strings.TrimRight(p.children(node, depth), "\n")
	lines := string(node.Lines().Value(p))
	switch node := node.(type) {
	case *ast.Heading:
		inner = strings.Repeat("#", node.Level) + " " + inner
	case *ast.FencedCodeBlock:
		inner = "```" + text.Line(string(node.Language(p)), 20) + "\n" + lines + "```"
	case *ast.CodeBlock:
		inner = "```\n" + lines + "```"
	case *ast.HTMLBlock:
		if node.HasClosure() {
			lines += string(node.ClosureLine.Value(p))
		}
		inner = strings.TrimSpace(html.UnescapeString(markup().ReplaceAllString(lines, "")))
	case *ast.Blockquote:
		inner = "> " + strings.ReplaceAll(inner, "\n", "\n> ")
	case *ast.ListItem:
		return bullet(node) + strings.ReplaceAll(inner, "\n", "\n  ") + "\n"
	case *ast.TextBlock:
		return inner + "\n"
	}
	if inner == "" {
		return ""
	}
	return inner + "\n\n"
}

func bullet(item *ast.ListItem) string {
	list, _ := item.Parent().(*ast.List)
	if list == nil || !list.IsOrdered() {
		return "- "
	}
	n := list.Start
	for before := item.PreviousSibling(); before != nil; before = before.PreviousSibling() {
		n++
	}
	return strconv.Itoa(n) + ". "
}

func (p page) inline(node ast.Node, depth int) string {
	inner := p.children(node, depth)
	switch node := node.(type) {
	case *ast.Text:
		inner = string(node.Value(p))
		if !node.IsRaw() {
			inner = html.UnescapeString(inner)
		}
		if node.SoftLineBreak() || node.HardLineBreak() {
			inner += "\n"
		}
	case *ast.CodeSpan:
		return "`" + inner + "`"
	case *ast.Emphasis:
		return strings.Repeat("*", node.Level) + inner + strings.Repeat("*", node.Level)
	case *ast.AutoLink:
		return string(node.URL(p))
	case *ast.Link:
		if strings.TrimSpace(inner) != "" {
			return "[" + inner + "](" + address(node.Destination) + ")"
		}
	case *ast.Image:
		return "(an image: " + address(node.Destination) + ")"
	}
	return inner
}

// address is the start of a link's target. A reader does not see it, so it must not hold a sentence.
func address(destination []byte) string {
	first, _, _ := strings.Cut(string(destination), " ")
	return text.Line(first, 200)
}
