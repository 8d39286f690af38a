package fetch

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/agentos/agentos/tool"
)

// A web is a resolver and a dialer that open no socket.
type web struct {
	Config
	hosts   map[string]string // addresses, between spaces; any other name is public
	pages   map[string]string // by path: the response after "HTTP/1.1 "; any other never answers
	dialled []string
}

func (w *web) lookup(_ context.Context, _, host string) (ips []netip.Addr, _ error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	if w.hosts[host] == "" {
		return []netip.Addr{netip.MustParseAddr("203.0.113.1")}, nil
	}
	for ip := range strings.FieldsSeq(w.hosts[host]) {
		ips = append(ips, netip.MustParseAddr(ip))
	}
	return ips, nil
}

func (w *web) dial(_ context.Context, _, address string) (net.Conn, error) {
	w.dialled = append(w.dialled, address)
	client, server := net.Pipe()
	go func() {
		defer server.Close()
		if request, err := http.ReadRequest(bufio.NewReader(server)); err == nil && w.pages[request.URL.Path] != "" {
			_, _ = io.WriteString(server, "HTTP/1.1 "+w.pages[request.URL.Path])
		} else {
			_, _ = io.Copy(io.Discard, server)
		}
	}()
	return client, nil
}

func (w *web) get(t *testing.T, url string, offset int) string {
	result, err := w.tool(guard{w.lookup, w.dial}).Run(t.Context(), tool.Call{Args: fmt.Appendf(nil, `{"url":%q,"offset":%d}`, url, offset)})
	if err != nil {
		return "error: " + err.Error()
	}
	for _, file := range result.Files {
		result.Text += "file: " + file.Type
	}
	return result.Text
}

func page(kind, body string) string { return "200 OK\r\nContent-Type: " + kind + "\r\n\r\n" + body }
func redirect(to string) string     { return "302 Found\r\nLocation: " + to + "\r\n\r\n" }

func TestOnlyPublicAddressesAreDialled(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test")
	for ip := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 10.0.0.1 172.31.0.1 192.168.0.1 169.254.169.254 100.100.100.200 168.63.129.16
		192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 240.0.0.1 0.0.0.0 0.1.2.3 :: ::1 fe80::1 fec0::1 fd00:ec2::254 ff02::1
		::ffff:127.0.0.1 ::ffff:100.64.0.1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1`) {
		direct := "http://" + net.JoinHostPort(ip, "80")
		w := web{hosts: map[string]string{"inner.test": ip}, pages: map[string]string{"/": page("text/plain", "in"), "/hop": redirect(direct)}}
		for _, url := range []string{direct, "https://inner.test", "http://outer.test/hop"} {
			if got := w.get(t, url, 0); !strings.Contains(got, errPrivate.Error()) {
				t.Errorf("%s at %s: %s", url, ip, got)
			}
		}
		if !slices.Equal(w.dialled, []string{"203.0.113.1:80"}) {
			t.Errorf("%s: dialled %v", ip, w.dialled)
		}
		if w.Private = true; w.get(t, direct, 0) != "in" {
			t.Errorf("%s is refused although Private is set", ip)
		}
	}
	for _, ip := range []string{"203.0.113.7", "2001:db8::1", "64:ff9b::cb00:7107"} {
		w := web{hosts: map[string]string{"mixed.test": "10.0.0.1 " + ip}, pages: map[string]string{"/": page("text/plain", "out")}}
		if got := w.get(t, "http://mixed.test", 0); got != "out" || !slices.Equal(w.dialled, []string{net.JoinHostPort(ip, "80")}) {
			t.Errorf("%s: got %q from %v", ip, got, w.dialled)
		}
	}
}

func TestResponses(t *testing.T) {
	if c := New(Config{}).Contract; c.Effect != tool.Read || !c.Untrusted {
		t.Errorf("the contract is %+v", c)
	}
	var bomb bytes.Buffer
	zip := gzip.NewWriter(&bomb)
	_, _ = zip.Write(make([]byte, maxBody+1))
	zip.Close()
	const failed = "error: http://a.test/d/p: "
	late := strings.Repeat("a", 2000) + "é"
	for _, test := range [][2]string{
		{page("text/html", `<script>x</script><h1>Hi</h1><a href="q">l</a><img src="data:image/png;base64,AA">`), "# Hi\n\n[l](http://a.test/d/q)"},
		{page("text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b"), "日本"},
		{page("text/plain; charset=latin1", "caf\xe9"), "café"},
		{page("text/plain", "\xff\xfea\x00"), "a"},
		{page("application/json", late), late},
		{page("text/html", "<script>x</script>"), "[The page has no text"},
		{page("text/html", strings.Repeat("<div>", 100_000)), failed},
		{page("text/html", strings.Repeat("<blockquote>", 400)+strings.Repeat("a<br>", 10_000)), failed + "the page is too intricate"},
		{page("text/html", "<table><tr><th>a<th>b<tr><td colspan=999999999>c"), "a | b |  \nc |"},
		{page("application/octet-stream", "%PDF-1.4"), "file: application/pdf"},
		{page("application/zip", "PK\x00"), failed + "this is application/zip"},
		{"200 OK\r\nContent-Encoding: gzip\r\n\r\n" + bomb.String(), failed + "over the limit"},
		{"200 OK\r\nContent-Length: 9\r\n\r\ncut", failed + "unexpected EOF"},
		{"404 No\r\n\r\ngone", failed + "the server answered 404 Not Found\ngone"},
		{redirect("/ok"), "[Redirected to http://a.test/ok]\nok"},
		{redirect("/d/p"), failed + "more than 10 redirects"},
		{redirect("file:///x"), failed + "unsupported protocol"},
		{"", failed + "context deadline exceeded"},
	} {
		synctest.Test(t, func(t *testing.T) {
			w := web{pages: map[string]string{"/d/p": test[0], "/ok": page("text/plain", "ok")}}
			if got := w.get(t, "http://a.test/d/p", 0); !strings.HasPrefix(got, test[1]) || strings.Contains(got, "base64") {
				t.Errorf("%.80q\n got %.200q\nwant %.200q", test[0], got, test[1])
			}
		})
	}
	if got := new(web).get(t, "a.test", 0); !strings.Contains(got, "starts with https://") {
		t.Error(got)
	}
}

func TestPartsAddUpToTheText(t *testing.T) {
	text := strings.Repeat("line\n", 5000) + strings.Repeat("日", 30_000)
	w, all := web{pages: map[string]string{"/": page("text/plain", text)}}, ""
	for more := true; more; {
		var part, note string
		part, note, more = strings.Cut(w.get(t, "http://a.test", len(all)), "\n[The text goes on")
		if all += part; len(part) > maxPart || more && !strings.HasSuffix(note, fmt.Sprintf("offset=%d.]", len(all))) {
			t.Fatalf("a part of %d bytes ends with %q", len(part), note)
		}
	}
	if all != text {
		t.Errorf("got %d bytes of %d", len(all), len(text))
	}
}
