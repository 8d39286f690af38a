package trigger

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"testing"
	"time"
)

func FuzzSignaturesCoverTheDelivery(f *testing.F) {
	f.Add("msg_1", `{"a":1}`, `{"a":2}`, "v1,AAAA")
	f.Fuzz(func(t *testing.T, id, body, other, noise string) {
		const secret = "known to both ends"
		now, id := time.Unix(1700000000, 0), "x"+id
		standard := http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {"1700000000"},
			"Webhook-Signature": {noise + " v1," + base64.StdEncoding.EncodeToString(sign([]byte(secret), id+".1700000000.", []byte(body)))}}
		github := http.Header{"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(sign([]byte(secret), "", []byte(body)))}, "Webhook-Timestamp": {noise}}
		for _, h := range []http.Header{standard, github} {
			_, ok := verify(secret, h, []byte(body), now)
			if _, also := verify(secret, h, []byte(other), now); !ok || also != (other == body) {
				t.Fatalf("%v: its body passes: %t, and %q: %t", h, ok, other, also)
			}
		}
		if _, ok := verify(secret, standard, []byte(body), now.Add(tolerance+time.Second)); ok {
			t.Fatal("an old delivery passes")
		}
	})
}
