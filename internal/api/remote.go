package api

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/agentos/agentos/model"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/journal"
)

// A stream of server-sent events ends with one of these. Otherwise it was cut short.
const (
	EndOfStream = ": end\n\n"
	FailedEvent = "event: error\n"
)

// outage is how long a read goes on trying to get back to a server that it has lost.
const outage = time.Minute

var errCut = errors.New("the connection to the server was lost")

// A redirect would take the token, or drop the body, somewhere that the user did not name.
var web = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// remote is All across the network. A stream of events that is cut goes on from the last that it has yielded.
func (s Stream[In, Out]) remote(ctx context.Context, c Client, in In) iter.Seq2[Out, error] {
	return func(yield func(Out, error) bool) {
		var last string
		var heard time.Time
		_, resumes := any(*new(Out)).(journal.Event)
		if c.Known {
			heard, resumes = time.Now(), resumes || s.Method == http.MethodGet && !s.Streams
		}
		for {
			body, err := s.send(ctx, c, in, last)
			if err == nil {
				err = s.receive(body, &last, func(out Out) bool { return yield(out, nil) })
				heard, _ = time.Now(), body.Close()
			}
			if !resumes || time.Since(heard) > outage || ctx.Err() != nil || !errors.Is(err, errCut) && !errors.Is(err, agentos.ErrClosed) {
				if err != nil {
					yield(*new(Out), errors.Join(err, ctx.Err()))
				}
				return
			}
			time.Sleep(250 * time.Millisecond)
		}
	}
}

func (s Stream[In, Out]) send(ctx context.Context, c Client, in In, last string) (io.ReadCloser, error) {
	var fields map[string]jsontext.Value
	body, err := json.Marshal(in, journal.JSON, jsontext.AllowInvalidUTF8(true))
	if err = errors.Join(err, json.Unmarshal(body, &fields)); err != nil {
		return nil, Invalid("%v", err)
	}
	path, query := s.Path, url.Values{}
	for name, value := range fields {
		if slot := "{" + name + "}"; strings.Contains(path, slot) {
			path = strings.Replace(path, slot, strings.ReplaceAll(url.PathEscape(expr.Text(value)), ".", "%2E"), 1)
		} else if list := []string{}; s.Limit == 0 && value.Kind() == '[' && json.Unmarshal(value, &list) == nil {
			query[name] = list
		} else if s.Limit == 0 {
			query.Set(name, expr.Text(value))
		}
	}
	if s.Limit == 0 {
		body = nil
	}
	if strings.Contains(path+"/", "//") {
		return nil, Invalid("the id is empty")
	}
	return c.Do(ctx, s.Method, path+"?"+query.Encode(), body, last)
}

// Do sends a request to the server, and returns the body of a reply that is no error.
func (c Client) Do(ctx context.Context, method, path string, body []byte, lastEvent string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+path, bytes.NewReader(body))
	if err != nil || weburl.Parse(c.URL) == nil {
		return nil, Invalid("the server is an address such as http://127.0.0.1:7600, not %q", c.URL)
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.Token}, "Content-Type": {"application/json"}}
	request.Header.Set(model.HopHeader, model.HopOf(ctx).Encode(time.Now()))
	if lastEvent != "" {
		request.Header.Set("Last-Event-ID", lastEvent)
	}
	response, err := web.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, unreachable{fmt.Errorf("cannot reach %s: %w", request.URL.Host, failed.Err)}
	} else if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return response.Body, err
	}
	defer response.Body.Close()
	var refusal Error
	if json.UnmarshalRead(io.LimitReader(response.Body, usualLimit), &refusal) != nil || refusal.Message == "" {
		return nil, unreachable{fmt.Errorf("%s answered %s, and not as an AgentOS server does", request.URL.Host, response.Status)}
	}
	return nil, &refusal
}

type unreachable struct{ error }

func (unreachable) Is(target error) bool { return target == errCut }

// receive reads a reply until it ends, or each has had enough.
func (s Stream[In, Out]) receive(body io.Reader, last *string, each func(Out) bool) error {
	if !s.Streams {
		var out Out
		if err := json.UnmarshalRead(body, &out, journal.JSON); err != nil {
			return fmt.Errorf("read the server's reply: %w", err)
		}
		each(out)
		return nil
	}
	id, failed := *last, false
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadString('\n')
		field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		switch {
		case err != nil:
			return errCut
		case line+"\n" == EndOfStream:
			return nil
		case line == FailedEvent:
			failed = true
		case field == "id":
			id = value
		case field == "data" && failed:
			var refusal Error
			return errors.Join(json.Unmarshal([]byte(value), &refusal), &refusal)
		case field == "data":
			var out Out
			if err := json.Unmarshal([]byte(value), &out, journal.JSON); err != nil || !each(out) {
				return err
			}
			*last = id
		}
	}
}
