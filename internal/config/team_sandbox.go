package config

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// sandboxSection starts the keys that stand for the lines of a sandbox.yaml.
const sandboxSection = "sandbox."

// inSandboxSection returns the key of sandbox.yaml that name stands for, if it does.
func inSandboxSection(name Name) (key string, ok bool) {
	key, ok = strings.CutPrefix(strings.ToLower(string(name)), sandboxSection)
	return key, ok && key != "yaml"
}

// sandboxList is a list of that section, spelt as YAML.
func sandboxList(list *ast.SequenceNode) (string, error) {
	var parts []string
	for _, item := range list.Values {
		if _, scalar := item.(ast.ScalarNode); !scalar {
			return "", fmt.Errorf("%d: expected a list of plain values; put one with a colon in quotes", item.GetToken().Position.Line)
		}
		parts = append(parts, strconv.Quote(item.GetToken().Value))
	}
	return "[" + strings.Join(parts, ", ") + "]", nil
}

// sandboxText is the sandbox.yaml that the lines of that section stand for.
func sandboxText(lines []line) (content string) {
	var sections []string
	within := map[string]string{}
	for _, l := range lines {
		key, _ := inSandboxSection(l.name)
		value := l.value
		if !l.spelt {
			value = strconv.Quote(value)
		}
		section, inner, nested := strings.Cut(key, ".")
		if !nested {
			content += key + ": " + value + "\n"
			continue
		}
		if within[section] == "" {
			sections = append(sections, section)
		}
		within[section] += "  " + inner + ": " + value + "\n"
	}
	for _, section := range sections {
		content += section + ":\n" + within[section]
	}
	return content
}
