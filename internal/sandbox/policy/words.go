package policy

import (
	"slices"
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

var typed = []token.Type{
	token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType,
	token.FloatType, token.InfinityType, token.NanType, token.BoolType,
}

// words are the file's tokens, with every value as the text that was written. The library
// would read the branch 1.10 as 1.1 and, between braces, localhost:5432 as a key and its value.
func words(content string) (joined token.Tokens) {
	for _, t := range lexer.Tokenize(content) {
		if slices.Contains(typed, t.Type) {
			t.Type = token.StringType
		}
		if n := len(joined); n > 1 && t.Type == token.StringType && strings.HasPrefix(t.Origin, t.Value) &&
			joined[n-1].Type == token.MappingValueType && joined[n-2].Type == token.StringType && adjacent(joined[n-1], t) {
			joined = joined[:n-1]
			joined[n-2].Value += ":" + t.Value
			continue
		}
		joined.Add(t)
	}
	return joined
}

func adjacent(mark, next *token.Token) bool {
	return mark.Position.Line == next.Position.Line && mark.Position.Column+1 == next.Position.Column
}
