package description

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

func (d *REST) route(operation string) *routers.Route {
	method, path, _ := strings.Cut(operation, " ")
	item := d.doc.Paths.Value(path)
	return &routers.Route{Spec: d.doc, Path: path, PathItem: item, Method: method, Operation: item.GetOperation(method)}
}

// CheckRequest takes a request that a mux has matched with the operation's path. Its body can be read afterwards.
// A query parameter that is not described is an error.
func (d *REST) CheckRequest(operation string, request *http.Request) error {
	route := d.route(operation)
	for name := range request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName(openapi3.ParameterInQuery, name) == nil {
			return fmt.Errorf("there is no query parameter %q", name)
		}
	}
	inPath := map[string]string{}
	for _, parameter := range route.Operation.Parameters {
		if parameter.Value.In == openapi3.ParameterInPath {
			inPath[parameter.Value.Name] = request.PathValue(parameter.Value.Name)
		}
	}
	return openapi3filter.ValidateRequest(request.Context(), &openapi3filter.RequestValidationInput{
		Request: request, PathParams: inPath, Route: route,
		Options: &openapi3filter.Options{SkipSettingDefaults: true},
	})
}

// Answer returns the JSON of body, which it checks after adding the required fields that are missing.
// A field that is not described is an error, and so is a status, except one of failure: GitHub lists few of those.
func (d *REST) Answer(operation string, status int, body any) ([]byte, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	response := d.route(operation).Operation.Responses.Status(status)
	if response == nil && status < http.StatusBadRequest {
		return nil, fmt.Errorf("there is no answer with the status %d", status)
	}
	if response == nil || response.Value.Content.Get("application/json") == nil {
		return data, nil
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	schema := response.Value.Content.Get("application/json").Schema.Value
	if err := complete(value, schema); err != nil {
		return nil, err
	}
	if err := schema.VisitJSON(value, openapi3.VisitAsResponse()); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// complete gives each object in value the required fields that it lacks.
func complete(value any, schema *openapi3.Schema) error {
	switch value := value.(type) {
	case []any:
		if schema.Items == nil {
			return fmt.Errorf("%v is not described as a list", value)
		}
		for _, item := range value {
			if err := complete(item, schema.Items.Value); err != nil {
				return err
			}
		}
	case map[string]any:
		schema = objectForm(schema, value)
		for name, field := range value {
			if schema.Properties[name] == nil {
				return fmt.Errorf("there is no field %q", name)
			}
			if err := complete(field, schema.Properties[name].Value); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		addRequired(value, schema)
	}
	return nil
}

// objectForm returns the first of a schema's alternatives that has an object's fields, or the schema itself.
func objectForm(schema *openapi3.Schema, object map[string]any) *openapi3.Schema {
	for _, forms := range []openapi3.SchemaRefs{schema.OneOf, schema.AnyOf, schema.AllOf} {
		for _, form := range forms {
			fits := len(form.Value.Properties) > 0
			for name := range object {
				fits = fits && form.Value.Properties[name] != nil
			}
			if fits {
				return form.Value
			}
		}
	}
	return schema
}

func addRequired(object map[string]any, schema *openapi3.Schema) {
	for _, name := range schema.Required {
		if _, given := object[name]; given {
			continue
		}
		// The description requires a few fields that it does not describe.
		object[name] = nil
		if property := schema.Properties[name]; property != nil {
			object[name] = placeholder(property.Value)
		}
	}
}

// placeholder is the emptiest value that a schema allows.
func placeholder(schema *openapi3.Schema) any {
	switch {
	case schema.Nullable:
		return nil
	case len(schema.Enum) > 0:
		return schema.Enum[0]
	case schema.Format == "date-time":
		return "2000-01-01T00:00:00Z"
	case schema.Format == "uri":
		return "https://example.invalid/"
	case schema.Type.Is("string"):
		return ""
	case schema.Type.Is("boolean"):
		return false
	case schema.Type.Is("integer"), schema.Type.Is("number"):
		return 0.0
	case schema.Type.Is("array"):
		return []any{}
	}
	object := map[string]any{}
	addRequired(object, objectForm(schema, object))
	return object
}
