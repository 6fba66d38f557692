// Package yamlfile parses the YAML files that people give belay, within bounds on what that costs.
package yamlfile

import (
	"fmt"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// The parser keeps the path of keys to every node, so its memory grows with a file's depth and its keys' length times its nodes.
const (
	maxDepth = 64
	maxKey   = 1024
)

// Parse reads content. An error in it is a [yaml.Error].
func Parse(content string) (*ast.File, error) {
	// Tokens take far more room than their text, so a large file is first judged by its start.
	const start = 64 << 10
	if len(content) > start {
		if err := checkBounds(lexer.Tokenize(content[:start])); err != nil {
			return nil, err
		}
	}
	return ParseTokens(lexer.Tokenize(content))
}

// ParseTokens is Parse for a caller that has adjusted the tokens.
func ParseTokens(tokens token.Tokens) (*ast.File, error) {
	if err := checkBounds(tokens); err != nil {
		return nil, err
	}
	return parser.Parse(tokens, 0)
}

func checkBounds(tokens token.Tokens) error {
	// brackets counts the open [ and {. columns are where the open blocks are indented to.
	var brackets int
	var columns []int
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(0, brackets-1)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType:
			start := t
			if t.Type == token.MappingValueType && t.Prev != nil {
				start = t.Prev
			}
			if len(start.Value) > maxKey {
				return &yaml.SyntaxError{Message: fmt.Sprintf("a key is over %d bytes long", maxKey), Token: start}
			}
			if brackets == 0 {
				columns = open(columns, start.Position.Column)
			}
		default:
		}
		if brackets+len(columns) > maxDepth {
			return &yaml.SyntaxError{Message: fmt.Sprintf("values are nested more than %d deep", maxDepth), Token: t}
		}
	}
	return nil
}

// open closes the blocks that are indented to column or further, and opens one there.
func open(columns []int, column int) []int {
	for len(columns) > 0 && columns[len(columns)-1] >= column {
		columns = columns[:len(columns)-1]
	}
	return append(columns, column)
}
