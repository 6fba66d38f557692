package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"

	"github.com/belay-run/belay/internal/fault"
	"github.com/belay-run/belay/internal/scan"
	"github.com/belay-run/belay/internal/text"
	"github.com/belay-run/belay/internal/yamlfile"
)

const (
	maxFile = 1 << 20
	// leastMemory is about what belay and git need inside.
	leastMemory = 16 << 20
	oneValue    = "expected a single value"
	keys        = "the keys are image, engine, mounts, env, network (allow, registries), limits (memory, processes, time, write_back) and branches"
)

var (
	variable = text.Pattern(`^[A-Za-z_]\w*(=[^\x00]*)?$`)
	image    = text.Pattern(`^\w[\w./:@+-]*$`)
)

// Load reads the file at path. Where there is none, the policy is the zero one.
func Load(path string) (p Policy, err error) {
	if stem, is := strings.CutSuffix(path, ".yaml"); is {
		if _, err := os.Lstat(stem + ".yml"); err == nil {
			return p, fault.Usage.Errorf("belay does not read %s.yml, so nothing in it would apply; rename it to %s, or move its lines there",
				stem, filepath.Base(path))
		}
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return p, nil
	}
	var data []byte
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		data, err = scan.ReadFile(target, maxFile)
	}
	var content string
	if err == nil {
		content, err = text.Decode(data)
	}
	if err != nil {
		return p, fault.Usage.Errorf("%s: %w", path, err)
	}
	return Parse(path, content)
}

// LoadOr is [Load], but where there is no file at path, the policy is the team's.
func LoadOr(path, team string) (Policy, error) {
	own, err := Load(path)
	if _, none := os.Lstat(path); err != nil || none == nil {
		return own, err
	}
	return Parse("the sandbox's policy in belay.yaml", team)
}

// Parse reads the content of a policy. path only appears in errors.
func Parse(path, content string) (p Policy, err error) {
	err = p.parse(content)
	if broken, ok := errors.AsType[yaml.Error](err); ok && broken.GetToken() != nil {
		// The library's own message quotes the file, which may hold a secret.
		return Policy{}, fault.Usage.Errorf("%s:%d: %s", path, broken.GetToken().Position.Line, explain(broken))
	} else if err != nil {
		return Policy{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	return p, nil
}

func (p *Policy) parse(content string) error {
	file, err := yamlfile.ParseTokens(tokenize(content))
	if err != nil {
		return err
	}
	docs := slices.DeleteFunc(file.Docs, func(doc *ast.DocumentNode) bool { return doc.Body == nil || doc.Body.Type() == ast.DirectiveType })
	if len(docs) == 0 {
		return nil
	} else if len(docs) > 1 {
		return at(docs[1].Body, errors.New("a second document begins here; remove the --- above it"))
	}
	if err := yaml.NodeToValue(docs[0].Body, p, yaml.Strict()); err != nil {
		return err
	}
	key, err := p.check()
	if err == nil {
		return nil
	}
	if path, pathErr := yaml.PathString("$." + key); pathErr == nil {
		if node, pathErr := path.FilterNode(docs[0].Body); pathErr == nil && node != nil {
			return at(node, err)
		}
	}
	return err
}

// at gives an error the line of node.
func at(node ast.Node, err error) error {
	return &yaml.SyntaxError{Message: err.Error(), Token: node.GetToken()}
}

// scalar passes node's value to read, and refuses a list or a map.
func scalar(node ast.Node, read func(string) error) error {
	if node.Type() != ast.StringType {
		return at(node, errors.New(oneValue))
	}
	if err := read(node.GetToken().Value); err != nil {
		return at(node, err)
	}
	return nil
}

// explain rewrites a YAML error without the library's and Go's terms.
func explain(broken yaml.Error) string {
	message := broken.GetMessage()
	switch e := broken.(type) {
	case *yaml.UnknownFieldError:
		return message + "; " + keys
	case *yaml.TypeError:
		if e.DstType.Kind() == reflect.String {
			return oneValue + "; a variable is written NAME=value"
		}
		return "this kind of value does not belong here; " + keys
	case *yaml.UnexpectedNodeTypeError:
		if e.Expected == ast.SequenceType {
			return "expected a list; write it as [one, two]"
		}
		return "expected KEY: VALUE; " + keys
	}
	switch {
	case strings.Contains(message, "\t"):
		return "YAML takes no tab here; indent with spaces"
	case strings.HasPrefix(message, "could not find alias"):
		return "a value that starts with * needs quotes"
	}
	return message
}

// check validates the policy, and returns the key that is wrong.
func (p *Policy) check() (key string, err error) {
	p.Engine, p.Network.Registries = Engine(strings.ToLower(string(p.Engine))), Registries(strings.ToLower(string(p.Network.Registries)))
	errEmpty := errors.New("a list has an empty entry; remove it")
	switch {
	case p.Image != "" && !image().MatchString(p.Image):
		return "image", fmt.Errorf("image: %q is not the name of an image", p.Image)
	case !slices.Contains([]Engine{"", Podman, Docker}, p.Engine):
		return "engine", fmt.Errorf("engine: unknown value %q; use podman or docker", p.Engine)
	case !slices.Contains([]Registries{"", DuringSetup, Always, Never}, p.Network.Registries):
		return "network.registries", fmt.Errorf("network.registries: unknown value %q; use setup, always or never", p.Network.Registries)
	case p.Limits.Memory > 0 && p.Limits.Memory < leastMemory:
		return "limits.memory", fmt.Errorf("limits.memory: nothing runs in %s; write it as 512MB or 4GiB", p.Limits.Memory)
	case slices.Contains(p.Mounts, Mount{}):
		return fmt.Sprintf("mounts[%d]", slices.Index(p.Mounts, Mount{})), errEmpty
	case slices.Contains(p.Network.Allow, Host{}):
		return fmt.Sprintf("network.allow[%d]", slices.Index(p.Network.Allow, Host{})), errEmpty
	}
	for i, entry := range p.Env {
		// A mistyped entry may hold a secret, so it is not shown.
		if key := fmt.Sprintf("env[%d]", i); !variable().MatchString(entry) {
			return key, fmt.Errorf("env: entry %d is not the name of a variable; write NAME or NAME=value", i+1)
		} else if strings.HasPrefix(entry+"=", "HOME=") {
			return key, errors.New("env: a sandbox has a HOME of its own; remove that entry")
		}
	}
	for i, pattern := range p.Branches {
		if pattern == "" || strings.HasPrefix(pattern, "refs/") || !doublestar.ValidatePattern(pattern) {
			return fmt.Sprintf("branches[%d]", i), fmt.Errorf("branches: %q is not a pattern of branch names, such as release/*", pattern)
		}
	}
	return "", nil
}

var typed = []token.Type{
	token.IntegerType, token.BinaryIntegerType, token.OctetIntegerType, token.HexIntegerType,
	token.FloatType, token.InfinityType, token.NanType, token.BoolType,
}

// tokenize returns the file's tokens, with every value as the text that was written. The library
// would read the branch 1.10 as 1.1 and, between braces, localhost:5432 as a key and its value.
func tokenize(content string) (joined token.Tokens) {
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

func adjacent(position, next *token.Token) bool {
	return position.Position.Line == next.Position.Line && position.Position.Column+1 == next.Position.Column
}
