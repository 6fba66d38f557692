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
		return nil, at(broken.GetToken().Position.Line, "broken YAML (%s); correct that line", broken.GetMessage())
	} else if err != nil {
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
		if t.Type != token.CommentType || t.Prev == nil || n < 1 || n > len(lines) || strings.HasPrefix(strings.TrimSpace(lines[n-1]), "#") {
			continue
		}
		first, _ := utf8.DecodeRuneInString(t.Value)
		noValue := t.Prev.Type == token.SequenceEntryType || t.Prev.Type == token.MappingValueType
		if t.Prev.Type == token.StringType && unicode.In(first, unicode.Letter, unicode.Digit) || noValue && unicode.IsDigit(first) {
			return at(n, "YAML drops %s as a comment; put the text in quotes or, if it is a comment, a space after the #", quote("#"+t.Value))
		}
	}
	return nil
}

type anchors map[string]node

func (a anchors) convert(from ast.Node) (n node, err error) {
	if from == nil {
		return n, nil
	}
	n.line = from.GetToken().Position.Line
	add := func(to *[]node, child ast.Node) {
		converted, childErr := a.convert(child)
		if *to = append(*to, converted); err == nil {
			err = childErr
		}
	}
	switch from := from.(type) {
	case *ast.NullNode, *ast.DirectiveNode:
	case *ast.TagNode:
		return n, at(n.line, "text that starts with ! needs quotes in YAML")
	case *ast.AnchorNode:
		n, err = a.convert(from.Value)
		a[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if anchored, ok := a[from.Value.GetToken().Value]; ok {
			return anchored, nil
		}
		return n, at(n.line, "text that starts with * needs quotes in YAML")
	case *ast.SequenceNode:
		n.kind = sequence
		for _, value := range from.Values {
			add(&n.values, value)
		}
	case *ast.MappingNode:
		n.kind = mapping
		for _, pair := range from.Values {
			add(&n.keys, pair.Key)
			add(&n.values, pair.Value)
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

// parseJSON also reads one value after another, as in JSON Lines.
func parseJSON(content string) (documents []node, err error) {
	// Decode checks the syntax and bounds the depth; Token does neither in full.
	for check := json.NewDecoder(strings.NewReader(content)); err == nil; {
		err = check.Decode(new(json.RawMessage))
	}
	if !errors.Is(err, io.EOF) {
		end := len(strings.TrimSpace(content))
		if broken, ok := errors.AsType[*json.SyntaxError](err); ok {
			end = min(len(content), max(int(broken.Offset)-1, 0))
		}
		return nil, at(1+strings.Count(content[:end], "\n"), "broken JSON (%w); correct that line", err)
	}
	r := jsonReader{Decoder: json.NewDecoder(strings.NewReader(content)), content: content, line: 1}
	for r.UseNumber(); r.More(); {
		n, err := r.next()
		if err != nil {
			return nil, err
		}
		documents = append(documents, n)
	}
	return documents, nil
}

func (r *jsonReader) next() (n node, err error) {
	token, err := r.Token()
	if err != nil {
		return n, err
	}
	r.line += strings.Count(r.content[r.offset:r.InputOffset()], "\n")
	r.offset, n.line = int(r.InputOffset()), r.line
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
	_, err = r.Token()
	return n, err
}
