package syntax

import (
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/chroma/v2"
)

// What is opened and never closed runs to the end of its line or text, so that no pattern reads far and then fails.
const (
	slashes = `//.*|/\*[\s\S]*?(?:\*/|\z)`
	hashes  = `(?<!\S)#.*`
	double  = `"(?:\\.|[^"\\\n])*"?`
	single  = `'(?:\\.|[^'\\\n])*'?`
	quotes  = double + `|` + single
	char    = `'(?:\\.[^'\n]{0,8}|[^'\\\n])'`
	triple  = `"""[\s\S]*?(?:"""|\z)`
	ticks   = "`[^`]*`?"
	// filler starts no token in any language. Taking it with the text before saves a round of all the patterns.
	filler  = `(?:(?<!\n)[ \t(){}\],;.:=]+)?`
	control = "break case continue default else false for if return switch true while "
	objects = control + "abstract catch class do enum extends final finally implements import interface new null private protected public static super this throw try void "
)

// language describes one, or a family that looks alike.
type language struct {
	// files are extensions and whole names, in lower case.
	files    string
	keywords string
	anyCase  bool
	// These are patterns. names are keys, tags and variables.
	comments, names, strings string
}

func languages() []language {
	return []language{
		{files: ".go", comments: slashes, strings: double + `|` + char + `|` + ticks,
			keywords: control + "chan const defer fallthrough func go goto import interface iota map nil package range select struct type var"},
		{files: ".js .jsx .mjs .cjs .ts .tsx .mts .cts", comments: slashes, strings: quotes + `|` + ticks,
			keywords: objects + "as async await const delete export from function in instanceof let of readonly type typeof undefined var yield"},
		{files: ".c .h .cc .cpp .cxx .hh .hpp .m", comments: slashes, names: `^#[ \t]*\w+`, strings: double + `|` + char,
			keywords: objects + "auto bool char const constexpr delete double extern float goto inline int long namespace nullptr short sizeof struct template typedef typename union unsigned using virtual NULL"},
		{files: ".java .kt .kts .scala .cs .swift", comments: slashes, names: `@\w+`, strings: triple + `|` + double + `|` + char,
			keywords: objects + "async await bool boolean const def double extension fun func guard in int internal is let long namespace nil object override package protocol record sealed struct throws using val var when"},
		{files: ".php", comments: slashes, names: `\$\w+`, strings: quotes, keywords: objects + "as const echo elseif fn foreach function match namespace trait use"},
		{files: ".rs", comments: slashes, strings: double + `|` + char,
			keywords: "as async await break const continue crate dyn else enum false fn for if impl in let loop match mod move mut pub ref return self Self static struct trait true type unsafe use where while"},
		{files: ".py .pyi .bzl", comments: `#.*`, names: `^[ \t]*@\w+`, strings: triple + `|'''[\s\S]*?(?:'''|\z)|` + quotes,
			keywords: "and as assert async await break class continue def del elif else except False finally for from global if import in is lambda None nonlocal not or pass raise return True try while with yield"},
		{files: ".rb .rake gemfile rakefile", comments: hashes, names: `@\w+`, strings: quotes,
			keywords: "and begin break case class def do else elsif end ensure false for if in module next nil not or raise require rescue return self super then true unless until when while yield"},
		{files: ".sh .bash .zsh .mk makefile", comments: hashes, names: `\$[\w@#?*]\w*|\$\{[^}\n]*\}?`, strings: double + `|'[^'\n]*'?`,
			keywords: "break case continue do done elif else esac exit export fi for function if in local return set then until while"},
		{files: "dockerfile containerfile", comments: hashes, names: `^[A-Z]+\b`, strings: quotes},
		{files: ".sql", anyCase: true, comments: `--.*|/\*[\s\S]*?(?:\*/|\z)`, strings: `'[^'\n]*'?`,
			keywords: "add alter and as by case column create default delete distinct drop else end exists from group having in index insert into is join key left limit not null on or order primary references select set table then union unique update values when where with"},
		{files: ".json .jsonl .jsonc", comments: slashes, names: `"[^"\\\n]*"(?=[ \t]*:)`, strings: double, keywords: "true false null"},
		{files: ".yaml .yml .toml .ini .cfg .env .tf", comments: hashes, names: `(?<=^[ \t-]{0,80})\w[\w./-]*(?=:\s|[ \t]*=)|^\[.*`, strings: quotes, keywords: "true false null"},
		{files: ".css .scss .less", comments: `/\*[\s\S]*?(?:\*/|\z)`, names: `@[\w-]+|(?<![\w-])[\w-]+(?=: )`, strings: quotes},
		{files: ".html .htm .xml .svg .vue .svelte", comments: `<!--[\s\S]*?(?:-->|\z)`, names: `</?[\w:-]+`, strings: `(?<==)(?:"[^"\n]*"?|'[^'\n]*'?)`},
		{files: ".md .markdown", names: `^#{1,6} .*`, strings: "`+[^`\\n]*`*"},
	}
}

// lexers are found by a file's extension or name. Each compiles its patterns when it is first used.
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
	return chroma.Rules{"root": slices.DeleteFunc([]chroma.Rule{
		{Pattern: l.comments, Type: chroma.Comment},
		{Pattern: l.names, Type: chroma.NameTag},
		{Pattern: l.strings, Type: chroma.String},
		{Pattern: l.keywords, Type: chroma.Keyword},
		{Pattern: `[0-9](?:\w|\.[0-9])*`, Type: chroma.Number},
		// An apostrophe inside a word opens no string, but one after a prefix such as f does.
		{Pattern: `(?:\w+(?:(?<=\w{3})'\w+)?|\\.|[\s\S])` + filler, Type: chroma.Text},
	}, func(r chroma.Rule) bool { return r.Pattern == "" })}
}
