package tasklist

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/belay-run/belay/internal/yamlfile"
)

type kind int

const (
	null kind = iota
	scalar
	sequence
	mapping
)

// node is a value of YAML or JSON, with its line.
type node struct {
	kind kind
	line int
	// text is a scalar as it was written, so that 1.10 and "no" stay what they are.
	text string
	// values has a sequence's items, or the value of each of a mapping's keys.
	keys, values []node
}

func parseYAML(content string) (documents []node, err error) {
	file, err := yamlfile.Parse(content)
	if broken, ok := errors.AsType[yaml.Error](err); ok && broken.GetToken() != nil {
		return nil, errorAt(broken.GetToken().Position.Line, "broken YAML (%s); correct that line", broken.GetMessage())
	}
	if err != nil {
		return nil, fmt.Errorf("broken YAML: %w", err)
	}
	if err := checkComments(content); err != nil {
		return nil, err
	}
	known := anchors{}
	for _, document := range file.Docs {
		n, err := known.convert(document.Body)
		if err != nil {
			return nil, err
		}
		documents = append(documents, n)
	}
	return documents, nil
}

// checkComments refuses a comment that looks like the rest of a text, as in "Fix issue #12".
func checkComments(content string) error {
	lines := strings.Split(content, "\n")
	for _, t := range lexer.Tokenize(content) {
		n := t.Position.Line
		if t.Type != token.CommentType || t.Prev == nil || n < 1 || n > len(lines) {
			continue
		}
		if strings.HasPrefix(strings.TrimSpace(lines[n-1]), "#") {
			continue // The comment has the line to itself.
		}
		first, _ := utf8.DecodeRuneInString(t.Value)
		afterText := t.Prev.Type == token.StringType
		insteadOfValue := t.Prev.Type == token.SequenceEntryType || t.Prev.Type == token.MappingValueType
		if afterText && unicode.In(first, unicode.Letter, unicode.Digit) || insteadOfValue && unicode.IsDigit(first) {
			return errorAt(n, "YAML drops %s as a comment; put the text in quotes or, if it is a comment, a space after the #",
				quote("#"+t.Value))
		}
	}
	return nil
}

// anchors holds the value of each YAML anchor (&name) seen so far.
type anchors map[string]node

// convert turns YAML's syntax tree into nodes, and replaces each alias (*name) with its anchor's value.
func (a anchors) convert(from ast.Node) (n node, err error) {
	if from == nil {
		return n, nil
	}
	n.line = from.GetToken().Position.Line
	switch from := from.(type) {
	case *ast.NullNode, *ast.DirectiveNode:
	case *ast.TagNode:
		return n, errorAt(n.line, "text that starts with ! needs quotes in YAML")
	case *ast.AnchorNode:
		n, err = a.convert(from.Value)
		a[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored, ok := a[from.Value.GetToken().Value]; ok {
			return anchored, nil
		}
		return n, errorAt(n.line, "text that starts with * needs quotes in YAML")
	case *ast.SequenceNode:
		n.kind = sequence
		for _, value := range from.Values {
			child, err := a.convert(value)
			if err != nil {
				return n, err
			}
			n.values = append(n.values, child)
		}
	case *ast.MappingNode:
		n.kind = mapping
		for _, pair := range from.Values {
			key, err := a.convert(pair.Key)
			if err != nil {
				return n, err
			}
			value, err := a.convert(pair.Value)
			if err != nil {
				return n, err
			}
			n.keys = append(n.keys, key)
			n.values = append(n.values, value)
		}
	case *ast.LiteralNode:
		n.kind, n.text = scalar, from.Value.Value
	default:
		n.kind, n.text = scalar, from.GetToken().Value
	}
	return n, err
}

// jsonReader keeps count of the lines that its decoder has passed.
type jsonReader struct {
	*json.Decoder
	content      string
	offset, line int
}

// checkJSON checks the syntax and bounds the depth. Decoder.Token, which parseJSON uses, does neither in full.
func checkJSON(content string) error {
	decoder := json.NewDecoder(strings.NewReader(content))
	var err error
	for err == nil {
		err = decoder.Decode(new(json.RawMessage))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	end := len(strings.TrimSpace(content))
	if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
		end = min(len(content), max(int(broken.Offset)-1, 0))
	}
	return errorAt(1+strings.Count(content[:end], "\n"), "broken JSON (%w); correct that line", err)
}

// parseJSON reads one value, or several in a row as in JSON Lines.
func parseJSON(content string) (documents []node, err error) {
	if err := checkJSON(content); err != nil {
		return nil, err
	}
	r := jsonReader{Decoder: json.NewDecoder(strings.NewReader(content)), content: content, line: 1}
	r.UseNumber()
	for r.More() {
		n, err := r.next()
		if err != nil {
			return nil, err
		}
		documents = append(documents, n)
	}
	return documents, nil
}

// next reads one value, with all that is inside it.
func (r *jsonReader) next() (n node, err error) {
	token, err := r.Token()
	if err != nil {
		return n, err
	}
	r.line += strings.Count(r.content[r.offset:r.InputOffset()], "\n")
	r.offset = int(r.InputOffset())
	n.line = r.line
	switch token {
	case nil:
		return n, nil
	case json.Delim('['):
		n.kind = sequence
	case json.Delim('{'):
		n.kind = mapping
	default:
		n.kind, n.text = scalar, fmt.Sprint(token)
		return n, nil
	}
	for r.More() {
		child, err := r.next()
		switch {
		case err != nil:
			return n, err
		case n.kind == mapping && len(n.keys) == len(n.values):
			n.keys = append(n.keys, child)
		default:
			n.values = append(n.values, child)
		}
	}
	_, err = r.Token() // The closing bracket.
	return n, err
}
