// Package console is the server's web interface. Its pages are rendered here, from what package
// api tells the person who asks; one script keeps them current and posts their forms.
package console

import (
	"embed"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
	"github.com/agentos/agentos/internal/view"
)

//go:embed assets pages
var files embed.FS

type console struct{ api.Client }

// New returns its pages. Each request's context has its actor.
func New(client api.Client) http.Handler {
	c, mux := console{client}, http.NewServeMux()
	for pattern, handler := range map[string]http.Handler{
		"GET /{$}":                    page("runs", c.runs),
		"GET /new":                    page("new", c.offers),
		"POST /runs":                  form(c.start),
		"GET /runs/{id}":              page("conversation", c.story),
		"GET /runs/{id}/timeline":     page("timeline", c.story),
		"GET /runs/{id}/gates":        page("gates", c.gates),
		"GET /runs/{id}/changes":      page("changes", c.changes),
		"GET /runs/{id}/steps/{seq}":  page("sight", c.sight),
		"GET /runs/{id}/replay":       page("replay", c.replay),
		"GET /runs/{id}/outcome":      whole(c.outcome),
		"GET /runs/{id}/compare":      page("compare", c.compare),
		"POST /forks":                 form(c.fork),
		"GET /runs/{id}/diff":         whole(c.diff),
		"GET /runs/{id}/events/{pos}": whole(c.event),
		"GET /runs/{id}/live":         http.HandlerFunc(c.live),
		"POST /runs/{id}/messages":    form(c.send),
		"POST /runs/{id}/pause":       form(c.steer(api.Pause)),
		"POST /runs/{id}/resume":      form(c.steer(api.Resume)),
		"POST /runs/{id}/cancel":      form(c.steer(api.Cancel)),
		"POST /runs/{id}/undo":        form(c.steer(api.Undo)),
		"GET /blobs/{hash}":           whole(c.blob),
		"GET /inbox":                  page("inbox", c.inbox),
		"GET /inbox/count":            whole(c.waiting),
		"GET /requests/{id}":          page("inbox", c.request),
		"POST /requests/{id}":         form(c.answer),
		"GET /failures":               page("failures", c.failures),
		"GET /evals":                  page("evals", c.evals),
		"GET /evals/{id}":             page("eval", c.eval),
		"GET /proposals":              page("proposals", c.proposals),
		"GET /proposals/{id}":         page("proposal", c.proposal),
		"GET /usage":                  page("usage", c.usage),
		"GET /usage.csv":              http.HandlerFunc(c.export),
		"GET /memory":                 page("memory", c.memory),
		"GET /memory/entry":           page("entry", c.entry),
		"POST /memory/entry":          form(c.remember),
		"GET /assets/{name}":          http.FileServerFS(files),
		"GET /signin":                 http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { SignIn(w, false, "") }),
		"/":                           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fail(w, r, api.NotFound("there is no such page")) }),
	} {
		mux.Handle(pattern, handler)
	}
	return mux
}

// formLimit leaves room for the longest input with each byte escaped.
const formLimit = 3*agentos.MaxInput + 1<<20

// form handles a write. It replies with the page to go to, or "" to stay, and with an error
// that the script shows beside what was typed.
func form(do func(*http.Request, url.Values) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := web.Body(w, r, formLimit)
		values, malformed := url.ParseQuery(string(body))
		var next string
		if err == nil && malformed != nil {
			err = api.Invalid("the form could not be read: %.200v", malformed)
		} else if err == nil {
			next, err = do(r, values)
		}
		if err != nil {
			web.Fail(w, err)
			return
		}
		web.JSON(w, http.StatusOK, next)
	}
}

// whole serves all of something that pages cut short: as text, or else as a download.
func whole(read func(*http.Request) (string, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, err := read(r)
		switch {
		case err != nil:
			fail(w, r, err)
			return
		case utf8.ValidString(text) && !strings.HasPrefix(text, "%PDF-"):
			text = view.Plain(text)
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		default:
			w.Header().Set("Content-Type", "application/octet-stream")
		}
		_, _ = io.WriteString(w, text) // the reader has gone
	}
}
