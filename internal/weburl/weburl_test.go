package weburl

import "testing"

func TestOrigins(t *testing.T) {
	for text, want := range map[string]string{
		"HTTPS://Example.COM:443/a?b": "https://example.com",
		"http://u:p@example.com:80":   "http://example.com",
		"https://example.com:80":      "https://example.com:80",
		"http://example.com:8080":     "http://example.com:8080",
		"http://[::1]:80":             "http://[::1]",
		"http://:8080":                "",
		"localhost:8080":              "",
		"file://host/etc":             "",
		"http://a b":                  "",
	} {
		got := ""
		if u := Parse(text); u != nil {
			got = Origin(u)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
