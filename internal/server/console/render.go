package console

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

const (
	basePolicy = "default-src 'none'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
	pagePolicy = basePolicy + "script-src 'self'; style-src 'self'; connect-src 'self'"
)

// templates are parsed on first use, so that other commands start without them.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"amount": view.Amount, "cost": view.Cost, "holder": view.Holder, "line": view.Line, "share": view.Share, "span": view.Span, "spent": view.Spent,
		"count":     func(n int, noun string) string { return view.Count(int64(n), noun) },
		"since":     since,
		"until":     func(t time.Time) string { return view.Span(time.Until(t)) },
		"stamp":     func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
		"words":     strings.Fields,
		"spaced":    strings.NewReplacer("_", " ").Replace,
		"percent":   percent,
		"unscored":  unscored,
		"join":      strings.Join,
		"encode":    url.PathEscape,
		"pretty":    pretty,
		"process":   view.Process,
		"place":     view.Place,
		"forPerson": view.ForPerson,
		"stepLink":  stepLink,
		"imported":  func(t journal.Task) bool { return t.Origin == journal.Imported },
		"said":      func(m model.Message) string { return strings.Join(view.Did(agentos.Step{Reply: m}), "\n") },
		"brief":     func(text, link string) excerpt { return cut(text, shortText, link) },
		"excerpt":   func(text, link string) excerpt { return cut(text, longText, link) },
	}).ParseFS(files, "pages/*.html"))
})

// A frame is what every page has around its data.
type frame[T any] struct {
	Who  agentos.Actor
	URL  *url.URL
	Data T
}

// Operates reports whether to offer the writes other than answers.
func (f frame[T]) Operates() bool { return api.Operate.Allows(f.Who) }

// Administers reports whether to offer what only an admin may do.
func (f frame[T]) Administers() bool { return api.Administer.Allows(f.Who) }

// Section is the part of the navigation that the page is in.
func (f frame[T]) Section() string {
	first, _, _ := strings.Cut(strings.TrimPrefix(f.URL.Path, "/"), "/")
	return cmp.Or(first, "runs")
}

// Tab is the view of a run that the page is.
func (f frame[T]) Tab() string { return append(strings.Split(f.URL.Path, "/"), "", "")[3] }

// Query returns a parameter of the page.
func (f frame[T]) Query(key string) string { return f.URL.Query().Get(key) }

// With returns the page's query with one parameter replaced. Paging starts again unless that is the one.
func (f frame[T]) With(key, value string) string {
	query := f.URL.Query()
	query.Del("cursor")
	if query.Set(key, value); value == "" {
		query.Del(key)
	}
	return f.URL.EscapedPath() + "?" + query.Encode()
}

func page[T any](name string, load func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		data, err := load(r)
		if err != nil {
			fail(w, r, err)
			return
		}
		render(w, http.StatusOK, pagePolicy, name, frame[T]{agentos.ActorOf(r.Context()), r.URL, data})
	}
}

func fail(w http.ResponseWriter, r *http.Request, err error) {
	_, status := api.Classify(err)
	render(w, status, pagePolicy, "error", frame[[2]string]{agentos.ActorOf(r.Context()), r.URL, [2]string{http.StatusText(status), err.Error()}})
}

// render spells out control characters in the whole page, so that no template can forget to.
func render[T any](w http.ResponseWriter, status int, policy, name string, data T) {
	var html strings.Builder
	if err := templates().ExecuteTemplate(&html, name+".html", data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, view.Plain(html.String())) // the reader has gone
}

// SignIn replies to someone who has no session, with 401 and a page that needs nothing else from the server.
func SignIn(w http.ResponseWriter, oidc bool, problem string) {
	inline := func(name string) (text, source string) {
		data, _ := files.ReadFile("assets/" + name) // it is embedded
		text = view.Plain(string(data))
		sum := sha256.Sum256([]byte(text))
		return text, "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	style, styleSource := inline("console.css")
	script, scriptSource := inline("signin.js")
	render(w, http.StatusUnauthorized, fmt.Sprintf("%sscript-src %s; style-src %s", basePolicy, scriptSource, styleSource), "signin", struct {
		Style   template.CSS
		Script  template.JS
		OIDC    bool
		Problem string
	}{template.CSS(style), template.JS(script), oidc, problem})
}

// A page shows so many bytes of what a tool took or gave, and of what someone said.
const shortText, longText = 4 << 10, 16 << 10

// An excerpt is the start of a text. If that is not all of it, Link leads to the whole.
type excerpt struct{ Text, Link string }

func cut(text string, limit int, link string) excerpt {
	if len(text) <= limit {
		return excerpt{Text: text}
	}
	return excerpt{strings.ToValidUTF8(text[:limit], "") + "…", link}
}

func since(t time.Time) string {
	if time.Since(t) < 10*time.Second {
		return "just now"
	}
	return view.Span(time.Since(t)) + " ago"
}

func pretty(value jsontext.Value) string {
	value = value.Clone()
	_ = value.Indent(jsontext.WithIndent("  ")) // left as it is otherwise
	return string(value)
}

// number reads a position or an offset. Anything else is 0.
func number(text string) int64 {
	n, _ := strconv.ParseUint(text, 10, 63)
	return int64(n)
}

// A slice is one page of a list that is at hand whole. Next is the offset of the page after.
type slice[T any] struct {
	Items []T
	Total int
	Next  string
}

func sliced[T any](all []T, offset string, size int) slice[T] {
	from := int(min(number(offset), int64(len(all))))
	s := slice[T]{Items: all[from:min(from+size, len(all))], Total: len(all)}
	if from+size < len(all) {
		s.Next = strconv.Itoa(from + size)
	}
	return s
}
