package fetch

import (
	"net/url"
	"testing"
	"unicode/utf8"
)

func FuzzPagesBecomeBoundedText(f *testing.F) {
	f.Add([]byte("<meta charset=latin1><table><td colspan=99999><a href=/x>caf\xe9</a><ol start=9><li><pre>a\nb"), 3)
	f.Fuzz(func(t *testing.T, body []byte, offset int) {
		text, err := readable(t.Context(), body, "text/html", &url.URL{Scheme: "https", Host: "example.com"})
		if err == nil {
			text, err = part(text, offset)
		}
		if err == nil && (len(text) > maxPart+100 || !utf8.ValidString(text)) {
			t.Fatalf("%q gives %q", body, text)
		}
	})
}
