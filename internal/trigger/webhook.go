package trigger

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/expr"
	"github.com/agentos/agentos/internal/server/web"
)

const (
	maxDelivery = 4 << 20
	// tolerance is how far a signed timestamp may be from now.
	tolerance = 5 * time.Minute
)

// credentials are the headers that no template can read.
var credentials = []string{"authorization", "proxy-authorization", "cookie", "x-gitlab-token"}

// A receipt says no more than the id, since whoever replays a delivery gets it too.
type receipt struct {
	Run     string `json:"run,omitzero"`
	Skipped bool   `json:"skipped,omitzero"`
}

// ServeHTTP takes a delivery for the webhook that the path's {name} names.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t, name := s.current.Load(), r.PathValue("name")
	hook, ok := t.Webhooks[name]
	if !ok {
		web.Fail(w, api.NotFound("there is no webhook %.64q", name))
		return
	}
	var done receipt
	body, err := web.Body(w, r, maxDelivery)
	if err == nil {
		if id, ok := verify(hook.Secret, r.Header, body, time.Now()); ok {
			done, err = s.deliver(r.Context(), t.Origin, name, hook, delivery{id, r.Header, body})
		} else {
			err = &api.Error{Code: "unauthorized", Message: "the delivery has no valid X-Hub-Signature-256, X-Gitlab-Token or recent Webhook-Signature: check the secret"}
		}
	}
	if err != nil {
		web.Fail(w, err)
		return
	}
	web.JSON(w, http.StatusOK, done)
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

// verify reports whether the sender knows the secret. The id is of the delivery, and cannot be changed without it.
func verify(secret string, h http.Header, body []byte, now time.Time) (id string, ok bool) {
	key := []byte(secret)
	if encoded, standard := strings.CutPrefix(secret, "whsec_"); standard {
		if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); err == nil {
			key = decoded
		}
	}
	id, stamp := h.Get("Webhook-Id"), h.Get("Webhook-Timestamp")
	if sent, err := strconv.ParseInt(stamp, 10, 64); err == nil && id != "" && now.Sub(time.Unix(sent, 0)).Abs() <= tolerance {
		want := "v1," + base64.StdEncoding.EncodeToString(sign(key, id+"."+stamp+".", body))
		if slices.ContainsFunc(strings.Fields(h.Get("Webhook-Signature")), func(got string) bool { return same(got, want) }) {
			return id, true
		}
	}
	if same(h.Get("X-Hub-Signature-256"), "sha256="+hex.EncodeToString(sign([]byte(secret), "", body))) {
		return string(body), true // its X-GitHub-Delivery is not signed
	}
	return cmp.Or(h.Get("Idempotency-Key"), string(body)), same(h.Get("X-Gitlab-Token"), secret)
}

// same takes a time that says nothing of want, not even its length.
func same(got, want string) bool {
	a, b := sha256.Sum256([]byte(got)), sha256.Sum256([]byte(want))
	return hmac.Equal(a[:], b[:])
}

type delivery struct {
	id     string
	header http.Header
	body   []byte
}

func (s *Service) deliver(ctx context.Context, origin, name string, hook config.Webhook, d delivery) (receipt, error) {
	if !jsontext.Value(d.body).IsValid() {
		return receipt{}, api.Invalid("the body is not valid JSON: have the sender use the content type application/json")
	}
	headers := map[string]string{}
	for key, values := range d.header {
		if key = strings.ToLower(key); !slices.Contains(credentials, key) {
			headers[key] = strings.ToValidUTF8(values[0], "\uFFFD")
		}
	}
	values := config.Delivery(d.body, headers)
	wanted, err := hook.When.Holds(values)
	if err == nil && !wanted {
		return receipt{Skipped: true}, nil
	}
	fill := func(t expr.Template) jsontext.Value {
		value, failure := t.JSON(values)
		err = cmp.Or(err, failure)
		return value
	}
	text, key, address, vars := fill(hook.Text), expr.Text(fill(hook.Key)), expr.Text(fill(hook.Address)), map[string]string{}
	for name, t := range hook.Vars {
		vars[name] = expr.Text(fill(t))
	}
	if err != nil {
		return receipt{}, api.Invalid("the delivery does not fit the webhook: %.500v", err)
	}
	ctx, client := s.as(ctx, "webhook:"+name, hook.Tenant)
	if hook.Run == "" {
		run, err := api.Callback.Call(ctx, client, api.Posted{Address: address, Result: text})
		return receipt{Run: run.ID}, err
	}
	run, err := api.Start.Call(ctx, client, api.NewRun{
		Name: hook.Run, Input: expr.Text(text), Vars: vars, Priority: hook.Priority, Untrusted: hook.Untrusted,
		Key: "webhook/" + name + "/" + digest(origin, cmp.Or(key, d.id)),
	})
	return receipt{Run: run.ID}, err
}
