package server

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/journal"
)

const runRef = "#/components/schemas/Run"

// schemaOf derives a schema from one of our own types, so a failure is a fault that any test meets.
func schemaOf(t reflect.Type, whole bool) *jsonschema.Schema {
	special := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[jsontext.Value]():   {},
		reflect.TypeFor[[]byte]():           {Type: "string", ContentEncoding: "base64"},
		reflect.TypeFor[[]agentos.Status](): {Type: "array", Items: &jsonschema.Schema{Ref: runRef}},
		reflect.TypeFor[journal.Event](): {Type: "object", Required: []string{"seq", "task", "run", "type", "time", "data"}, Properties: map[string]*jsonschema.Schema{
			"seq": {Type: "integer"}, "pos": {Type: "integer"}, "task": {Type: "string"}, "run": {Type: "string"}, "agent": {Type: "string"},
			"type": {Type: "string"}, "time": {Type: "string", Format: "date-time"}, "cause": {Type: "integer"}, "data": {Type: "object"},
		}},
	}
	if !whole {
		special[reflect.TypeFor[agentos.Status]()] = &jsonschema.Schema{Ref: runRef}
	}
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: special})
	if err != nil {
		panic(err)
	}
	return s
}

var inputs = sync.OnceValue(func() map[*api.Route]*jsonschema.Schema {
	all := map[*api.Route]*jsonschema.Schema{}
	for _, route := range api.Routes {
		all[route] = schemaOf(route.In, false)
	}
	return all
})

type (
	operation struct {
		ID          string           `json:"operationId"`
		Summary     string           `json:"summary"`
		Description string           `json:"description"`
		Parameters  []parameter      `json:"parameters,omitempty"`
		Body        *media           `json:"requestBody,omitzero"`
		Responses   map[string]media `json:"responses"`
	}
	parameter struct {
		Name     string             `json:"name"`
		In       string             `json:"in"`
		Required bool               `json:"required"`
		Schema   *jsonschema.Schema `json:"schema"`
	}
	media struct {
		Description string             `json:"description"`
		Content     map[string]content `json:"content"`
	}
	content struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

func describe(route *api.Route) operation {
	holding := func(description, kind string, s *jsonschema.Schema) media {
		return media{description, map[string]content{kind: {s}}}
	}
	op := operation{
		ID: strings.NewReplacer(" ", "_", "'", "").Replace(route.Summary), Summary: route.Summary, Description: "Needs: " + string(route.Needs) + ".",
		Responses: map[string]media{
			"200":     holding("Done.", "application/json", schemaOf(route.Out, false)),
			"default": holding("Not done.", "application/json", schemaOf(reflect.TypeFor[api.Error](), false)),
		},
	}
	if route.Streams {
		op.Responses["200"] = holding("Server-sent events, with one of these as the data of each.", "text/event-stream", schemaOf(route.Out, false))
	} else if route == backupRoute {
		op.Responses["200"] = holding("An archive of the state folder.", archiveType, &jsonschema.Schema{Type: "string", Format: "binary"})
	}
	in := schemaOf(route.In, false)
	for _, name := range slices.Sorted(maps.Keys(in.Properties)) {
		p := parameter{name, "query", slices.Contains(in.Required, name), in.Properties[name]}
		if strings.Contains(route.Path, "{"+name+"}") {
			p.In = "path"
		} else if route.Limit > 0 {
			continue
		}
		delete(in.Properties, name)
		is := func(other string) bool { return other == name }
		op.Parameters, in.Required, in.PropertyOrder = append(op.Parameters, p), slices.DeleteFunc(in.Required, is), slices.DeleteFunc(in.PropertyOrder, is)
	}
	if header := headers[route][0]; header != "" {
		op.Parameters = append(op.Parameters, parameter{header, "header", false, &jsonschema.Schema{Type: "string"}})
	}
	if len(in.Properties) > 0 {
		op.Body = new(holding("", "application/json", in))
	}
	return op
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	paths := map[string]map[string]operation{}
	for _, route := range append(slices.Clip(api.Routes), backupRoute) {
		if paths[route.Path] == nil {
			paths[route.Path] = map[string]operation{}
		}
		paths[route.Path][strings.ToLower(route.Method)] = describe(route)
	}
	type components struct {
		Schemas  map[string]*jsonschema.Schema `json:"schemas"`
		Security jsontext.Value                `json:"securitySchemes"`
	}
	web.JSON(w, http.StatusOK, struct {
		OpenAPI    string                          `json:"openapi"`
		Info       jsontext.Value                  `json:"info"`
		Security   jsontext.Value                  `json:"security"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}{
		"3.1.0", jsontext.Value(`{"title":"AgentOS","version":"1"}`), jsontext.Value(`[{"token":[]}]`), paths,
		components{map[string]*jsonschema.Schema{"Run": schemaOf(reflect.TypeFor[agentos.Status](), true)}, jsontext.Value(`{"token":{"type":"http","scheme":"bearer"}}`)},
	})
}
