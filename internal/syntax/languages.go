package syntax

import (
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// Patterns that several languages share. A comment or string that is never closed runs to the end
// of its line or of the text, so that no pattern reads far and then fails.
const (
	slashComment = `//.*|/\*[\s\S]*?(?:\*/|\z)`
	hashComment  = `(?<!\S)#.*`
	doubleQuoted = `"(?:\\.|[^"\\\n])*"?`
	singleQuoted = `'(?:\\.|[^'\\\n])*'?`
	quoted       = doubleQuoted + `|` + singleQuoted
	charLiteral  = `'(?:\\.[^'\n]{0,8}|[^'\\\n])'`
	tripleQuoted = `"""[\s\S]*?(?:"""|\z)`
	backquoted   = "`[^`]*`?"
	// filler is spaces and punctuation that start no token in any language.
	// Matching it with the text before it saves trying every pattern on it.
	filler       = `(?:(?<!\n)[ \t(){}\],;.:=]+)?`
	controlWords = "break case continue default else false for if return switch true while "
	objectWords  = controlWords + "abstract catch class do enum extends final finally implements import interface new null private " +
		"protected public static super this throw try void "
)

// language describes a programming language, or a family of them that look alike.
type language struct {
	// files are extensions and whole names, in lower case.
	files    string
	keywords string
	anyCase  bool
	// These are regular expressions. names matches keys, tags and variables.
	comments, names, strings string
}

func languages() []language { return slices.Concat(programmingLanguages(), fileFormats()) }

func programmingLanguages() []language {
	return []language{
		{
			files:    ".go",
			comments: slashComment,
			strings:  doubleQuoted + `|` + charLiteral + `|` + backquoted,
			keywords: controlWords + "chan const defer fallthrough func go goto import interface iota map nil package range select " +
				"struct type var",
		},
		{
			files:    ".js .jsx .mjs .cjs .ts .tsx .mts .cts",
			comments: slashComment,
			strings:  quoted + `|` + backquoted,
			keywords: objectWords + "as async await const delete export from function in instanceof let of readonly type typeof " +
				"undefined var yield",
		},
		{
			files:    ".c .h .cc .cpp .cxx .hh .hpp .m",
			comments: slashComment,
			names:    `^#[ \t]*\w+`,
			strings:  doubleQuoted + `|` + charLiteral,
			keywords: objectWords + "auto bool char const constexpr delete double extern float goto inline int long namespace " +
				"nullptr short sizeof struct template typedef typename union unsigned using virtual NULL",
		},
		{
			files:    ".java .kt .kts .scala .cs .swift",
			comments: slashComment,
			names:    `@\w+`,
			strings:  tripleQuoted + `|` + doubleQuoted + `|` + charLiteral,
			keywords: objectWords + "async await bool boolean const def double extension fun func guard in int internal is let long " +
				"namespace nil object override package protocol record sealed struct throws using val var when",
		},
		{
			files:    ".php",
			comments: slashComment,
			names:    `\$\w+`,
			strings:  quoted,
			keywords: objectWords + "as const echo elseif fn foreach function match namespace trait use",
		},
		{
			files:    ".rs",
			comments: slashComment,
			strings:  doubleQuoted + `|` + charLiteral,
			keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop match " +
				"mod move mut pub ref return self Self static struct trait true type unsafe use where while",
		},
		{
			files:    ".py .pyi .bzl",
			comments: `#.*`,
			names:    `^[ \t]*@\w+`,
			strings:  tripleQuoted + `|'''[\s\S]*?(?:'''|\z)|` + quoted,
			keywords: "and as assert async await break class continue def del elif else except False finally for from " +
				"global if import in is lambda None nonlocal not or pass raise return True try while with yield",
		},
		{
			files:    ".rb .rake gemfile rakefile",
			comments: hashComment,
			names:    `@\w+`,
			strings:  quoted,
			keywords: "and begin break case class def do else elsif end ensure false for if in module next nil not or " +
				"raise require rescue return self super then true unless until when while yield",
		},
		{
			files:    ".sh .bash .zsh .mk makefile",
			comments: hashComment,
			names:    `\$[\w@#?*]\w*|\$\{[^}\n]*\}?`,
			strings:  doubleQuoted + `|'[^'\n]*'?`,
			keywords: "break case continue do done elif else esac exit export fi for function if in local return set " +
				"then until while",
		},
	}
}

// fileFormats are the languages for configuration, data and documents.
func fileFormats() []language {
	return []language{
		{
			files:    "dockerfile containerfile",
			comments: hashComment,
			names:    `^[A-Z]+\b`,
			strings:  quoted,
		},
		{
			files:    ".sql",
			anyCase:  true,
			comments: `--.*|/\*[\s\S]*?(?:\*/|\z)`,
			strings:  `'[^'\n]*'?`,
			keywords: "add alter and as by case column create default delete distinct drop else end exists from group " +
				"having in index insert into is join key left limit not null on or order primary references " +
				"select set table then union unique update values when where with",
		},
		{
			files:    ".json .jsonl .jsonc",
			comments: slashComment,
			names:    `"[^"\\\n]*"(?=[ \t]*:)`,
			strings:  doubleQuoted,
			keywords: "true false null",
		},
		{
			files:    ".yaml .yml .toml .ini .cfg .env .tf",
			comments: hashComment,
			names:    `(?<=^[ \t-]{0,80})\w[\w./-]*(?=:\s|[ \t]*=)|^\[.*`,
			strings:  quoted,
			keywords: "true false null",
		},
		{
			files:    ".css .scss .less",
			comments: `/\*[\s\S]*?(?:\*/|\z)`,
			names:    `@[\w-]+|(?<![\w-])[\w-]+(?=: )`,
			strings:  quoted,
		},
		{
			files:    ".html .htm .xml .svg .vue .svelte",
			comments: `<!--[\s\S]*?(?:-->|\z)`,
			names:    `</?[\w:-]+`,
			strings:  `(?<==)(?:"[^"\n]*"?|'[^'\n]*'?)`,
		},
		{
			files:   ".md .markdown",
			names:   `^#{1,6} .*`,
			strings: "`+[^`\\n]*`*",
		},
	}
}

// lexers maps a file's extension or name to its lexer. Each compiles its patterns when it is first used.
var lexers = sync.OnceValue(func() map[string]chroma.Lexer {
	byFile := map[string]chroma.Lexer{}
	for _, l := range languages() {
		lexer := chroma.MustNewLexer(&chroma.Config{CaseInsensitive: l.anyCase}, l.rules)
		for file := range strings.FieldsSeq(l.files) {
			byFile[file] = lexer
		}
	}
	return byFile
})

func (l language) rules() chroma.Rules {
	if l.keywords != "" {
		l.keywords = chroma.Words("", `\b`, strings.Fields(l.keywords)...)
	}
	rules := []chroma.Rule{
		{Pattern: l.comments, Type: chroma.Comment},
		{Pattern: l.names, Type: chroma.NameTag},
		{Pattern: l.strings, Type: chroma.String},
		{Pattern: l.keywords, Type: chroma.Keyword},
		{Pattern: `[0-9](?:\w|\.[0-9])*`, Type: chroma.Number},
		// An apostrophe inside a word opens no string, but one after a prefix such as f does.
		{Pattern: `(?:\w+(?:(?<=\w{3})'\w+)?|\\.|[\s\S])` + filler, Type: chroma.Text},
	}
	rules = slices.DeleteFunc(rules, func(r chroma.Rule) bool { return r.Pattern == "" })
	return chroma.Rules{"root": rules}
}
