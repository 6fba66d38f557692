package feedback

import (
	"html"
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extended "github.com/yuin/goldmark/extension/ast"
	markdown "github.com/yuin/goldmark/text"

	"github.com/belay-run/belay/internal/text"
)

// maxDepth bounds the nesting of lists and quotes that is kept.
const maxDepth = 40

// unshown names the elements of HTML whose content a forge drops.
const unshown = `(script|style|template|svg|math|iframe|noscript)`

var hides = text.Pattern(`(?i)^<` + unshown + `\b`)

// markup matches a comment of HTML, also one that never ends, an element whose content is not shown, and a tag with its attributes.
var markup = text.Pattern(`(?si)<!--.*?(-->|$)|<` + unshown + `\b.*?(</` + unshown + `>|$)|` +
	`<[!?/a-zA-Z](?:"[^"]*"|'[^']*'|[^>])*(>|$)`)

// Rendered is what a person sees of Markdown on a forge, as plain Markdown again. It is built from the visible parts,
// and so lacks comments, tags, the titles and paths of links, the texts of images and unused definitions.
func Rendered(source string) string {
	forges := goldmark.New(goldmark.WithExtensions(extension.Table, extension.Footnote))
	page := page(text.Head(Visible(source), maxQuote))
	return strings.TrimSpace(Visible(page.children(forges.Parser().Parse(markdown.NewReader(page)), 0)))
}

// page is the source that the nodes point into.
type page []byte

func (p page) children(parent ast.Node, depth int) string {
	var b strings.Builder
	for node := parent.FirstChild(); node != nil && depth < maxDepth; node = node.NextSibling() {
		if node.Type() == ast.TypeBlock {
			b.WriteString(p.block(node, depth+1))
		} else if raw, ok := node.(*ast.RawHTML); ok && hides().Match(raw.Segments.Value(p)) {
			break // A reader sees none of what follows, or at least not all.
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
	case *extended.TableCell:
		return "| " + inner + " "
	case *extended.TableHeader, *extended.TableRow:
		return inner + "|\n"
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

// address is the host that a link leads to. A reader does not see the rest, which could hold a sentence.
func address(destination []byte) string {
	target, err := url.Parse(string(destination))
	if err != nil {
		return ""
	}
	return text.Line(target.Host, 50)
}
