package description

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/validator"
)

// GraphQL is GitHub's schema.
type GraphQL struct{ schema *ast.Schema }

// Node is an object in the graph. It has its type in "__typename", and each other field is a value or a [Field].
type Node map[string]any

// Field works out a value from the arguments that a query gives it.
type Field func(arguments map[string]any) (any, error)

// LoadGraphQL reads the schema from the directory of the @octokit packages.
func LoadGraphQL(octokit string) (*GraphQL, error) {
	data, err := os.ReadFile(filepath.Join(octokit, "graphql-schema", "schema.graphql"))
	if err != nil {
		return nil, err
	}
	schema, err := gqlparser.LoadSchema(&ast.Source{Name: "schema.graphql", Input: string(data)})
	return &GraphQL{schema}, err
}

// Query is one that the schema allows.
type Query struct {
	schema    *ast.Schema
	selected  ast.SelectionSet
	variables map[string]any
}

// Check parses a query, and checks it and its variables.
func (g *GraphQL) Check(query string, variables map[string]any) (Query, error) {
	document, faults := gqlparser.LoadQueryWithRules(g.schema, query, nil)
	if len(faults) > 0 {
		return Query{}, faults
	}
	if len(document.Operations) != 1 {
		return Query{}, fmt.Errorf("the query has %d operations", len(document.Operations))
	}
	operation := document.Operations[0]
	variables, err := validator.VariableValues(g.schema, operation, variables)
	return Query{g.schema, operation.SelectionSet, variables}, err
}

// Run returns the data that the query selects from root.
func (q Query) Run(root Node) (any, error) { return q.value(root, q.selected) }

func (q Query) value(value any, selected ast.SelectionSet) (any, error) {
	switch value := value.(type) {
	case Node:
		return q.object(value, selected)
	case []Node:
		list := []any{}
		for _, node := range value {
			object, err := q.object(node, selected)
			if err != nil {
				return nil, err
			}
			list = append(list, object)
		}
		return list, nil
	}
	return value, nil
}

func (q Query) object(node Node, selected ast.SelectionSet) (map[string]any, error) {
	object := map[string]any{}
	for _, selection := range selected {
		switch selection := selection.(type) {
		case *ast.Field:
			value, err := q.field(node, selection)
			if err != nil {
				return nil, err
			}
			object[selection.Alias] = value
		case *ast.InlineFragment:
			types := q.schema.GetPossibleTypes(q.schema.Types[selection.TypeCondition])
			if !slices.ContainsFunc(types, func(each *ast.Definition) bool { return each.Name == node["__typename"] }) {
				continue
			}
			fields, err := q.object(node, selection.SelectionSet)
			if err != nil {
				return nil, err
			}
			maps.Copy(object, fields)
		default:
			return nil, fmt.Errorf("the fake cannot run a %T", selection)
		}
	}
	return object, nil
}

func (q Query) field(node Node, field *ast.Field) (any, error) {
	value, known := node[field.Name]
	if !known {
		return nil, fmt.Errorf("the fake has no %v.%s", node["__typename"], field.Name)
	}
	if compute, ok := value.(Field); ok {
		var err error
		value, err = compute(field.ArgumentMap(q.variables))
		if err != nil {
			return nil, err
		}
	}
	return q.value(value, field.SelectionSet)
}
