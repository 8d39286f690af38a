package server

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/knowledge"
)

const (
	everyone  = "viewer operator manager admin owner"
	operators = "operator admin owner"
	admins    = "admin owner"
)

// access says, apart from the code, who may use each route on what belongs to the
// tenant acme, and what another tenant's admin gets: a refusal, or 200 with nothing of acme's.
var access = map[string]struct {
	input, roles string
	stranger     int
}{
	"POST /v1/runs":                 {`{"name":"payer","tenant":"acme"}`, operators, 403},
	"GET /v1/runs":                  {"", everyone, 200},
	"GET /v1/requests":              {"", everyone, 200},
	"GET /v1/runs/{id}":             {"", everyone, 404},
	"GET /v1/runs/{id}/events":      {"?until=now", everyone, 404},
	"GET /v1/runs/{id}/diff":        {"", everyone, 404},
	"GET /v1/runs/{id}/plan":        {"", everyone, 404},
	"GET /v1/runs/{id}/decisions":   {"", everyone, 404},
	"GET /v1/runs/{id}/steps/{seq}": {"", everyone, 404},
	"POST /v1/runs/{id}/decision":   {`{"verdict":"approve"}`, "manager admin owner", 404},
	"POST /v1/runs/{id}/messages":   {`{"text":"hi"}`, operators, 404},
	"POST /v1/runs/{id}/pause":      {"", operators, 404},
	"POST /v1/runs/{id}/resume":     {"", operators, 404},
	"POST /v1/runs/{id}/cancel":     {"", operators, 404},
	"POST /v1/runs/{id}/undo":       {"", operators, 404},
	"POST /v1/runs/{id}/comparison": {`{"controls":{}}`, admins, 404},
	"POST /v1/callbacks/{address}":  {`{"result":{"ok":true}}`, operators, 404},
	"GET /v1/runs/{id}/steps":       {"", everyone, 404},
	"GET /v1/runs/{id}/diff/{seq}":  {"", everyone, 404},
	"GET /v1/runs/{id}/divergence":  {"", everyone, 404},
	"GET /v1/runs/{id}/export":      {"", admins, 404},
	"POST /v1/runs/{id}/forks":      {`{"at":2}`, operators, 404},
	"GET /v1/runs/{id}/cause":       {"", everyone, 404},
	"POST /v1/runs/{id}/cause":      {"", operators, 404},
	"GET /v1/causes":                {"", everyone, 200},
	"POST /v1/imports":              {`{"pieces":[]}`, "owner", 403},
	"POST /v1/evals":                {`{"repeats":2}`, "owner", 403},
	"GET /v1/evals":                 {"", everyone, 200},
	"POST /v1/cases":                {`{"rejected":true}`, "owner", 403},
	"GET /v1/blobs/{hash}":          {"", everyone, 404},
	"GET /v1/proposals":             {"", everyone, 200},
	"POST /v1/proposals/watch":      {"", "owner", 403},
	"GET /v1/agents":                {"", everyone, 200},
	"GET /v1/usage":                 {"?by=tenant", everyone, 200},
	"GET /v1/budgets":               {"", everyone, 200},
	"GET /v1/nodes":                 {"", everyone, 200},
	"POST /v1/policy/trial":         {`{"agent":"payer","tool":"pay","tenant":"acme"}`, operators, 403},
	"GET /v1/keys":                  {"", everyone, 200},
	"GET /v1/stops":                 {"", everyone, 200},
	"POST /v1/stops":                {`{"tenant":"acme"}`, operators, 403},
	"DELETE /v1/stops":              {"?tenant=acme", "owner", 403},
	"POST /v1/audit":                {"", admins, 200},
	"POST /v1/forget":               {`{"runs":["{id}"],"dry_run":true}`, admins, 404},
	"GET /v1/me":                    {"", everyone, 200},
	"POST /v1/tokens":               {`{"name":"n","roles":["viewer"],"tenant":"acme"}`, admins, 403},
	"GET /v1/tokens":                {"", admins, 200},
	"DELETE /v1/tokens/{id}":        {"", admins, 404},
	"GET /v1/memory":                {"?path=tenant", everyone, 200},
	"GET /v1/memory/entry":          {"?path=tenant/note&tenant=acme", everyone, 403},
	"GET /v1/memory/search":         {"?q=note", everyone, 200},
	"POST /v1/memory":               {`{"tenant":"acme","writes":[{"path":"tenant/x","text":"x","version":-1}]}`, operators, 403},
	"GET /v1/backup":                {"", "owner", 403},
	"GET /openapi.json":             {"", everyone, 200},
}

func TestEveryRouteAgainstEveryRoleAndASecondTenant(t *testing.T) {
	s := newSite(t, agentos.Config{Controls: agentos.Controls{Tenants: map[string]agentos.Tenant{"acme": {Budgets: agentos.Budgets{Day: agentos.Amount{Tokens: 1e9}}}}}})
	doc, err := openapi3.NewLoader().LoadFromData([]byte(s.as(adminToken, "GET /openapi.json", "").body))
	s.must(err)
	s.must(doc.Validate(t.Context()))
	for _, route := range api.Routes {
		if access[route.Method+" "+route.Path].roles == "" {
			t.Errorf("%s %s has no row", route.Method, route.Path)
		}
	}
	note := knowledge.Write{Entry: knowledge.Entry{Path: "tenant/note", Text: "a note of acme"}}
	_, err = api.Remember.Call(t.Context(), s.client(adminToken), api.Writes{Shelf: api.Shelf{Tenant: "acme"}, Writes: []knowledge.Write{note}})
	s.must(err)
	tokens := map[string]string{"owner": adminToken, "stranger": s.token("other", agentos.Admin), "nobody": "", "wrong": "aos_wrong"}
	for _, role := range []string{"viewer", "operator", "manager", "admin"} {
		tokens[role] = s.token("acme", role)
	}
	for line, row := range access {
		for who, token := range tokens {
			_ = s.Runtime.Lift(t.Context(), agentos.Stop{Tenant: "acme"}) // if there is one
			run := s.h.Run("payer", "for acme", agentos.WithTenant("acme")).Expect(journal.Blocked)
			id := run.ID
			if strings.Contains(line, "tokens/") {
				id = agentos.HashToken(s.token("acme", "viewer"))[:12]
			}
			fill := strings.NewReplacer("{id}", id, "{address}", id+".ci.1", "{seq}", "3", "{hash}", agentostest.All[journal.ToolFinished](run)[0].Blob).Replace
			request, body := fill(line), fill(row.input)
			if strings.HasPrefix(body, "?") {
				request, body = request+body, ""
			}
			r, want := s.as(token, request, body), http.StatusForbidden
			switch {
			case who == "nobody" || who == "wrong":
				want = http.StatusUnauthorized
			case who == "stranger":
				want = row.stranger
			case slices.Contains(strings.Fields(row.roles), who) && r.status == http.StatusBadRequest && !strings.Contains(r.body, "field"):
				continue // it got past every guard to a run that has nothing to undo, or the like
			case slices.Contains(strings.Fields(row.roles), who):
				want = http.StatusOK
			}
			if leaks := who == "stranger" && want == http.StatusOK && strings.Contains(r.body, "acme"); r.status != want || leaks {
				t.Errorf("%s as %s: want %d, got %d and %.200s", request, who, want, r.status, r.body)
			} else if err := described(doc, line, r); err != nil {
				t.Errorf("%s: %.600v", request, err)
			}
		}
	}
}

// described checks a reply against the API's own description.
func described(doc *openapi3.T, line string, r reply) error {
	method, path, _ := strings.Cut(line, " ")
	if path == "/openapi.json" {
		return nil
	} else if doc.Paths.Value(path) == nil {
		return fmt.Errorf("%s is not described", path)
	}
	responses := doc.Paths.Value(path).GetOperation(method).Responses
	response, text := responses.Status(r.status), r.body
	if response == nil {
		response = responses.Default()
	}
	content := response.Value.Content.Get(r.header.Get("Content-Type"))
	if content != nil && content.Schema.Value.Format == "binary" {
		return nil
	} else if _, event, streams := strings.Cut("\n"+text, "\ndata: "); streams {
		text, _, _ = strings.Cut(event, "\n")
	}
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil || content == nil {
		return fmt.Errorf("%s is not described: %w", r.header.Get("Content-Type"), err)
	}
	return content.Schema.Value.VisitJSON(value)
}

func TestBadRequestsAreToldTheFieldOrTheLimit(t *testing.T) {
	s := newSite(t, agentos.Config{})
	for _, c := range []struct {
		line, body string
		status     int
		text       string
	}{
		{"POST /v1/runs", `{"name":`, 400, "not valid JSON"},
		{"POST /v1/runs", `[]`, 400, "must be a JSON object"},
		{"POST /v1/runs", `null`, 400, "must be a JSON object"},
		{"POST /v1/runs", `{}`, 400, "field name is missing"},
		{"POST /v1/runs", `{"name":"payr"}`, 400, "did you mean"},
		{"POST /v1/runs", `{"name":"payer","inptu":"x"}`, 400, "inptu"},
		{"POST /v1/runs", `{"name":"payer","vars":{"n":1}}`, 400, "vars/n has the wrong type"},
		{"POST /v1/runs", `{"name":"payer","priority":"now"}`, 400, "priority is"},
		{"POST /v1/runs", `{"name":"payer","deadline":"soon"}`, 400, "deadline is not valid"},
		{"POST /v1/runs", `{"name":"payer","input":"` + strings.Repeat("x", agentos.MaxInput+1) + `"}`, 400, "limit of 8 MiB"},
		{"POST /v1/runs", `{"vars":` + strings.Repeat("[", 20_000), 400, "depth"},
		{"POST /v1/runs?name=payer", ``, 400, "in its body"},
		{"POST /v1/runs", "\uFEFF{\"name\":\"payer\"}\r\n", 200, `"name":"payer"`},
		{"POST /v1/tokens", strings.Repeat(" ", 1<<20+1), 413, "limit of 1024 KiB"},
		{"GET /v1/runs?limit=-1", "", 400, "limit is from"},
		{"GET /v1/runs?limit=many", "", 400, "parameter limit"},
		{"GET /v1/runs?state=asleep", "", 400, "field state"},
		{"GET /v1/runs?stat=failed", "", 400, "stat"},
		{"GET /v1/runs?q=%ff", "", 400, "parameter q"},
		{"GET /v1/runs/none/events", "", 404, "not found"},
		{"PUT /v1/runs", "", 404, "no route PUT"},
	} {
		s.want(s.as(adminToken, c.line, c.body), c.status, c.text)
	}
	s.want(s.as(s.token("", "operator"), "POST /v1/runs", `{"name":"payer","model":"script/../secret"}`), 403, "does not name")
}

func TestKeysPagesAndAFullQueue(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	s := newSite(t, agentos.Config{MaxRunning: 1, MaxQueued: 4, Agents: []agentos.Agent{holder(release)}})
	start := func(key string) reply {
		return s.as(adminToken, "POST /v1/runs", `{"name":"holder"}`, "Idempotency-Key", key)
	}
	for _, key := range []string{"a", "a", "b", "c", "d", "e", "e"} {
		s.want(start(key), 200, `"key":"`+key+`"`)
	}
	if r := start("f"); r.status != http.StatusTooManyRequests || r.header.Get("Retry-After") == "" {
		t.Errorf("a full queue gives %+v", r)
	}
	var keys string
	for search := (api.Search{Limit: 2}); keys == "" || search.Cursor != ""; {
		page, err := api.Runs.Call(t.Context(), s.client(adminToken), search)
		s.must(err)
		for _, run := range page.Runs {
			keys += run.Key
		}
		search.Cursor, keys = page.Next, keys+" "
	}
	if keys != "ed cb a " {
		t.Errorf("the pages hold %q", keys)
	}
}

func TestAnOperatorCannotReviveOrRewrite(t *testing.T) {
	s := newSite(t, agentos.Config{})
	run, operator := s.h.Run("payer", ""), s.token("", agentos.Operator)
	s.h.Answer(run.ID, agentos.Decision{Verdict: agentos.Approve}).Expect(journal.Completed)
	s.want(s.as(operator, "POST /v1/runs/"+run.ID+"/forks", `{"at":6,"result":"x"}`), 403, "only an admin")
	s.want(s.as(operator, "POST /v1/runs", `{"name":"payer","key":"k","rehearsal":{}}`), 200, `"rehearsal":true`)
	s.want(s.as(operator, "POST /v1/runs", `{"name":"payer","key":"k"}`), 200, `"key":"k"`)
	s.must(s.Runtime.Reload(agentos.Config{Agents: []agentos.Agent{holder(nil)}}))
	s.want(s.as(operator, "POST /v1/runs/"+run.ID+"/forks", `{"at":1}`), 400, "no longer has payer")
	s.want(s.as(operator, "POST /v1/runs/"+run.ID+"/messages", `{"text":"again"}`), 400, "no longer has payer")
	for role, status := range map[string]int{"veiwer": 400, "Admin": 400, "operater": 400, "reviewer": 200, "approver": 200} {
		s.want(s.as(adminToken, "POST /v1/tokens", `{"name":"n","roles":["`+role+`"]}`), status, role)
	}
}
