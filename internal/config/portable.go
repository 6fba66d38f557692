package config

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/transcript"
)

// Sandbox names the text of sandbox.yaml among exported settings.
const Sandbox Name = "sandbox.yaml"

// MaxExport is the size of the largest export that is read.
const MaxExport = maxFile

// Export is settings for another machine.
type Export struct {
	Values []Value `json:"settings"`
	// LeftOut are the secrets that are set, and the values that hold a credential.
	LeftOut []Name `json:"left_out"`
}

// Export lists the values that are not belay's defaults, and then sandbox, the text of sandbox.yaml.
func (c *Config) Export(sandbox string) Export {
	e := Export{Values: []Value{}, LeftOut: []Name{}}
	masker := transcript.NewMasker(os.Environ(), c.Secrets()...)
	add := func(value Value, secret bool) {
		switch {
		case value.Source == FromDefault || value.Value == "":
		case secret || masker.Mask(value.Value) != value.Value || holdsCredential(value):
			e.LeftOut = append(e.LeftOut, value.Key)
		default:
			e.Values = append(e.Values, value)
		}
	}
	for _, key := range Keys() {
		add(c.values[key.Name], key.Secret)
	}
	add(Value{Sandbox, sandbox, Source(Sandbox)}, false)
	return e
}

// ForTeam returns the export without the user's own defaults, and without what a team's file cannot have.
func (e Export) ForTeam() Export {
	e.Values = slices.DeleteFunc(slices.Clone(e.Values), func(v Value) bool { return v.Source == FromUser || v.isLocal() })
	e.LeftOut = slices.DeleteFunc(slices.Clone(e.LeftOut), func(name Name) bool { return Value{Key: name}.isLocal() })
	return e
}

func (v Value) isLocal() bool {
	key, err := Find(v.Key)
	return err == nil && key.IsLocal()
}

const exportHeader = "# Settings of a belay project. Apply them with: belay config import FILE\n"

// IsExport reports whether data is what File wrote, with no key or other text added since.
func IsExport(data []byte) bool {
	content, err := text.Decode(data)
	if err != nil || !strings.HasPrefix(content, exportHeader) {
		return false
	}
	if _, lines, err := parseData("", data); err == nil && len(lines) == 0 {
		return true
	}
	_, err = ReadImport("", data)
	return err == nil
}

// File is the export as YAML.
func (e Export) File() string {
	var b strings.Builder
	b.WriteString(exportHeader)
	if slices.ContainsFunc(e.Values, Value.isLocal) {
		b.WriteString("# They name servers, so they are no team's. Write those with: belay config export belay.yaml\n")
	} else {
		b.WriteString("# Committed as belay.yaml at the top of a repository, they hold in each of its clones.\n")
	}
	for _, name := range e.LeftOut {
		fmt.Fprintf(&b, "# Left out, since it holds a credential: %s\n", name)
	}
	for _, value := range e.Values {
		b.WriteString(spell(value))
	}
	return b.String()
}

var (
	bare      = text.Pattern(`^\w([\w ./,=-]*\w)?$`)
	printable = text.Pattern(`^[\pL\pN\pP\pS\pM \n]*\n$`)
)

// spell writes a setting in the plainest form that reads back the same.
func spell(v Value) string {
	var plain string
	if bare().MatchString(v.Value) {
		plain = fmt.Sprintf("%s: %s\n", v.Key, v.Value)
	} else if printable().MatchString(v.Value) {
		plain = fmt.Sprintf("%s: |\n  %s\n", v.Key, strings.ReplaceAll(strings.TrimSuffix(v.Value, "\n"), "\n", "\n  "))
	}
	if _, lines, err := parseData("", []byte(plain)); err == nil && len(lines) == 1 && lines[0].value == v.Value {
		return plain
	}
	return fmt.Sprintf("%s: %s\n", v.Key, strconv.Quote(v.Value))
}

// Import is the checked content of an export.
type Import struct {
	Changes []Change
	// Sandbox is the text of sandbox.yaml, not yet checked, or "".
	Sandbox string
}

// ReadImport parses an export, or a config.yaml, from the file called name.
func ReadImport(name string, data []byte) (Import, error) {
	in, err := readSettings(name, data, func(key Key) error {
		if key.Secret {
			return fmt.Errorf("%s is a secret, which is not imported; remove the line and run: belay config set %[1]s VALUE", key.Name)
		}
		return nil
	})
	if err == nil && in.Changes == nil && in.Sandbox == "" {
		err = fault.Usage.Errorf("%s has no settings; write one with: belay config export FILE", name)
	}
	return in, err
}

// readSettings parses the file called name. admit may refuse a key.
func readSettings(name string, data []byte, admit func(Key) error) (in Import, err error) {
	if len(data) > MaxExport {
		return in, fault.Usage.Errorf("%s: it must be a file of at most %d MiB", name, MaxExport>>20)
	}
	_, all, err := parseData(name, data)
	if err != nil {
		return in, err
	}
	var lines, sandbox []line
	for _, l := range all {
		if _, ok := inSandboxSection(l.name); ok {
			sandbox = append(sandbox, l)
		} else {
			lines = append(lines, l)
		}
	}
	if sandbox != nil {
		lines = append(lines, line{name: Sandbox, value: sandboxText(sandbox), number: sandbox[0].number})
	}
	for _, l := range lines {
		if err := in.add(l, admit); err != nil {
			return Import{}, fault.Usage.Errorf("%s:%d: %w", name, l.number, err)
		}
	}
	return in, nil
}

func (in *Import) add(l line, admit func(Key) error) error {
	if strings.EqualFold(string(l.name), string(Sandbox)) {
		if in.Sandbox != "" {
			return errors.New("sandbox.yaml is set twice; remove one")
		}
		if strings.TrimSpace(l.value) != "" {
			in.Sandbox = strings.TrimRight(l.value, "\n") + "\n"
		}
		return nil
	}
	changes, err := Parse(map[Name]string{l.name: l.value})
	if err != nil {
		return err
	}
	key := changes[0].Key
	if err := admit(key); err != nil {
		return err
	}
	if slices.ContainsFunc(in.Changes, func(c Change) bool { return c.Key.Name == key.Name }) {
		return fmt.Errorf("%s is set twice; remove one", key.Name)
	}
	in.Changes = append(in.Changes, changes...)
	return nil
}

// Caution says why a person should read a new value of the setting, or is "".
func (n Name) Caution() string {
	switch name := string(n); {
	case strings.HasSuffix(name, "command") || name == "workspace.setup" || n == ReviewReviewers:
		return "belay will run this command"
	case strings.HasSuffix(name, "url"):
		return "your key or token will go to this server"
	case n == "fence.allow":
		return "agents may write here"
	case n == Sandbox:
		return "sandboxes may see and reach this"
	}
	return ""
}

// literal matches a value that is written out, and not a variable, a substitution or the next flag.
const literal = `["']?([^\s$"'\\\x60<|;&-][^\s"']*)`

var (
	// alwaysCredential matches text that is a credential in any context.
	alwaysCredential = text.Pattern(`(?i)https?://[^/\s@]+@|hooks\.slack\.com/\w|/api/webhooks/\w|` +
		`(password|passwd|[_?&-](key|token|secret))=["']?[^\s$"']|` +
		`\bcurl\b(.|\\\n)*\s(-[a-z]*u\s*|--(proxy-)?user[\s=]+)["']?([^\s:$"'][^\s:]*:["']?([^$"']|$)|\S+:[^\s$"'])`)
	// afterSecretName matches a literal after a secret's name, in an assignment, a flag or a header.
	afterSecretName = text.Pattern(`(?i)(?:(?:token|secret|apikey)=|` +
		`(?:^|\s)--?[\w-]*(?:token|secret|password|passwd|(?:api|access|secret)[_-]?key)[ \t]+|` +
		`\bbearer[ \t]+|(?:authorization:|auth\w*=)[ \t"']*(?:basic|token)[ \t]+|(?:api-?key|-token):[ \t]*)` + literal)
	ordinaryWord = text.Pattern(`^\pL\p{Ll}{0,14}[.,;:!?)\x60]*$`)
)

// holdsCredential looks for credentials that transcript.Masker does not recognize.
// The goal is prose, so there an ordinary word may follow a secret's name.
func holdsCredential(v Value) bool {
	matches := afterSecretName().FindAllStringSubmatch(v.Value, -1)
	return alwaysCredential().MatchString(v.Value) || slices.ContainsFunc(matches, func(match []string) bool {
		return v.Key != Goal || !ordinaryWord().MatchString(match[1])
	})
}
