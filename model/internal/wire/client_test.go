package wire

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestSameOriginGoesBySchemeHostAndPort(t *testing.T) {
	via := []*http.Request{httptest.NewRequest(http.MethodPost, "https://a.test/v1", nil)}
	for to, want := range map[string]bool{
		"https://a.test/v2":      true,
		"http://a.test/v1":       false,
		"https://a.test:8443/v1": false,
		"https://sub.a.test/v1":  false, // net/http alone would send it the key
		"https://b.test/v1":      false,
	} {
		if err := SameOrigin.CheckRedirect(httptest.NewRequest(http.MethodPost, to, nil), via); (err == nil) != want {
			t.Errorf("%s: got %v, want followed to be %t", to, err, want)
		}
	}
}
