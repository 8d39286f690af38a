// Package fetch lets a model read the web, and by default nothing on this machine
// or its networks.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

const (
	maxRedirects = 10
	timeout      = 30 * time.Second
	// maxBody counts bytes after decompression.
	maxBody = tool.MaxOutput
)

// A Config describes fetch_url.
type Config struct {
	// Private allows every address: this machine's, its networks' and a cloud's
	// metadata service. The default allows only public ones.
	Private bool
}

// New returns fetch_url. It sends no cookies, and uses no proxy, which would
// choose the address itself.
func New(c Config) tool.Tool {
	return c.tool(guard{net.DefaultResolver.LookupNetIP, (&net.Dialer{Timeout: dialTimeout}).DialContext})
}

type args struct {
	URL    string `json:"url" jsonschema:"An http or https address."`
	Offset int    `json:"offset,omitzero" jsonschema:"Only to go on with a long page: the offset that the last part named."`
}

func (c Config) tool(g guard) tool.Tool {
	transport := &http.Transport{DialContext: g.connect, ForceAttemptHTTP2: true, DisableKeepAlives: true, MaxResponseHeaderBytes: 256 << 10}
	if c.Private {
		transport.DialContext = g.dial
	}
	client := &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects {
			return fmt.Errorf("more than %d redirects", maxRedirects)
		}
		next.Header.Del("Referer") // the first address may hold a token
		return nil
	}}
	t := tool.Func("fetch_url", "Get a web page as Markdown, or a text file, an image or a PDF. Long text comes in parts.", tool.Read,
		func(ctx context.Context, in args) (tool.Result, error) {
			result, err := get(ctx, client, in)
			if failed, ok := errors.AsType[*url.Error](err); ok {
				err = failed.Err
			}
			if err != nil {
				err = fmt.Errorf("%.300s: %w", in.URL, err)
			}
			return result, err
		})
	t.Untrusted, t.Resource = true, "{{ args.url }}"
	return t
}

func get(ctx context.Context, client *http.Client, in args) (tool.Result, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, in.URL, nil)
	if err != nil || weburl.Parse(in.URL) == nil {
		return tool.Result{}, errors.New("not a web address: give one that starts with https:// or http://")
	}
	request.Header.Set("User-Agent", "agentos")
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	response, err := client.Do(request)
	if err != nil {
		return tool.Result{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	if err != nil {
		return tool.Result{}, err
	}
	if len(body) > maxBody {
		return tool.Result{}, fmt.Errorf("over the limit of %d MiB", maxBody>>20)
	}
	from := response.Request.URL
	if response.StatusCode >= 300 {
		text, _ := readable(ctx, body, response.Header.Get("Content-Type"), from) // the status is the news
		return tool.Result{}, fmt.Errorf("the server answered %d %s\n%.1000s", response.StatusCode, http.StatusText(response.StatusCode), text)
	}
	if model.FileType(body) != "" {
		return tool.Output(from.Host+from.Path, string(body)), nil
	}
	text, err := readable(ctx, body, response.Header.Get("Content-Type"), from)
	if err == nil {
		text, err = part(text, in.Offset)
	}
	if err == nil && response.Request.Response != nil {
		text = fmt.Sprintf("[Redirected to %.300s]\n%s", from.Redacted(), text)
	}
	return tool.Result{Text: text}, err
}
