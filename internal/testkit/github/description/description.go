// Package description checks requests and answers against GitHub's published descriptions of its APIs.
package description

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

// REST is the part of the OpenAPI description that some operations need.
type REST struct{ doc *openapi3.T }

// sections are two levels of an object, with all below them left unread.
type sections map[string]map[string]json.RawMessage

func (s sections) put(outer, inner string, value json.RawMessage) {
	if s[outer] == nil {
		s[outer] = map[string]json.RawMessage{}
	}
	s[outer][inner] = value
}

var reference = regexp.MustCompile(`"#/components/([^/"]+)/([^/"]+)"`)

// LoadREST reads operations such as "GET /user" from the directory of the @octokit packages.
// It resolves only what they refer to, since the whole description takes many seconds.
func LoadREST(octokit string, operations []string) (*REST, error) {
	data, err := os.ReadFile(filepath.Join(octokit, "openapi", "generated", "api.github.com.json"))
	if err != nil {
		return nil, err
	}
	var whole struct {
		OpenAPI           string
		Paths, Components sections
	}
	if err := json.Unmarshal(data, &whole); err != nil {
		return nil, err
	}
	paths, components := sections{}, sections{}
	var unread []json.RawMessage
	for _, operation := range operations {
		method, path, _ := strings.Cut(operation, " ")
		described := whole.Paths[path][strings.ToLower(method)]
		if described == nil {
			return nil, fmt.Errorf("GitHub describes no %s", operation)
		}
		paths.put(path, strings.ToLower(method), described)
		unread = append(unread, described)
	}
	for i := 0; i < len(unread); i++ {
		for _, match := range reference.FindAllSubmatch(unread[i], -1) {
			kind, name := string(match[1]), string(match[2])
			if components[kind][name] == nil {
				components.put(kind, name, whole.Components[kind][name])
				unread = append(unread, whole.Components[kind][name])
			}
		}
	}
	part, err := json.Marshal(map[string]any{"openapi": whole.OpenAPI, "paths": paths, "components": components})
	if err != nil {
		return nil, err
	}
	doc, err := openapi3.NewLoader().LoadFromData(part)
	return &REST{doc}, err
}
