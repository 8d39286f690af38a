package agentos

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/suggest"
	"github.com/agentos/agentos/journal"
)

// TokenPrefix begins the secret of every token that a runtime issues.
const TokenPrefix = "aos_"

// A Token lets whoever has its secret act as someone, through a server.
type Token struct {
	// ID is the start of the hash of its secret, which is not stored.
	ID string `json:"id"`
	Actor
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// Session is set on one that a browser holds. Parent is the hash of the token that it signed in with, if any.
	Session bool   `json:"session,omitzero"`
	Parent  string `json:"parent,omitzero"`
}

// ErrUnknownToken means that a secret is no token's, or that of one which has expired or been revoked.
var ErrUnknownToken = errors.New("the token is unknown, has expired or has been revoked")

// HashToken returns what is stored in place of a secret.
func HashToken(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Issue stores a token, and returns it with its secret, which cannot be read again.
func (rt *Runtime) Issue(ctx context.Context, t Token) (_ Token, secret string, err error) {
	if err := administers(ctx, "issue a token"); err != nil {
		return t, "", err
	}
	if t.Tenant, err = tenantOf(ctx, t.Tenant); err != nil {
		return t, "", err
	}
	labels := append([]string{t.Name}, t.Roles...)
	if len(t.Roles) == 0 || len(t.Roles) > 64 || slices.Contains(labels, "") || slices.ContainsFunc(append(labels, t.Tenant), badLabel) {
		return t, "", invalid("a token needs a name and 1 to 64 roles, each of at most %d bytes", maxLabel)
	}
	for _, role := range t.Roles { // any unknown role is an approver's, so a slip must not make one
		if known, near := suggest.Nearest(role, []string{Viewer, Operator, Admin}); near && known != role && len(role) <= len(known)+1 && len(role) >= len(known)-1 {
			return t, "", invalid("the role %q would be an approver's: did you mean %s?", role, known)
		}
	}
	secret = TokenPrefix + strings.ToLower(rand.Text())
	hash := HashToken(secret)
	t.ID, t.Created = hash[:12], time.Now().UTC().Truncate(time.Second)
	value, err := json.Marshal(t)
	if err == nil {
		err = rt.store.Replace(ctx, journal.Record{Kind: journal.Tokens, Name: hash, Value: string(value)}, "")
	}
	if err == nil && t.Session {
		_, err = rt.drop(ctx, func(old Token) bool { return old.Session && old.lapsed() })
	}
	return t, secret, err
}

func (t Token) lapsed() bool { return !t.Expires.IsZero() && time.Now().After(t.Expires) }

// Authenticate returns the token whose secret has a hash, or [ErrUnknownToken].
func (rt *Runtime) Authenticate(ctx context.Context, hash string) (t Token, _ error) {
	found, err := rt.store.Records(ctx, journal.Tokens, hash)
	if err != nil {
		return t, err
	} else if len(found) == 0 || hash == "" || json.Unmarshal([]byte(found[0].Value), &t) != nil || t.lapsed() {
		return Token{}, ErrUnknownToken
	}
	return t, nil
}

// Tokens lists those of the actor's tenant, or all.
func (rt *Runtime) Tokens(ctx context.Context) (all []Token, _ error) {
	if err := administers(ctx, "list tokens"); err != nil {
		return nil, err
	}
	_, err := rt.drop(ctx, func(t Token) bool { all = append(all, t); return false })
	slices.SortStableFunc(all, func(a, b Token) int { return a.Created.Compare(b.Created) })
	return all, err
}

// Revoke deletes the token that has an id, or all of a name, and returns them.
func (rt *Runtime) Revoke(ctx context.Context, idOrName string) ([]Token, error) {
	if err := administers(ctx, "revoke a token"); err != nil {
		return nil, err
	}
	revoked, err := rt.drop(ctx, func(t Token) bool { return t.ID == idOrName || t.Name == idOrName })
	if err == nil && len(revoked) == 0 {
		err = invalid("token %q: %w", idOrName, journal.ErrNotFound)
	}
	return revoked, err
}

// drop deletes the tokens that a function picks, of those that the actor can see.
func (rt *Runtime) drop(ctx context.Context, picks func(Token) bool) (dropped []Token, _ error) {
	records, err := rt.store.Records(ctx, journal.Tokens, "")
	for i := 0; i < len(records) && err == nil; i++ {
		var t Token
		r, own := records[i], ActorOf(ctx).Tenant
		if err = json.Unmarshal([]byte(r.Value), &t); err != nil || own != "" && own != t.Tenant || !picks(t) {
			continue
		}
		if err = rt.store.Replace(ctx, journal.Record{Kind: r.Kind, Name: r.Name}, r.Value); errors.Is(err, journal.ErrConflict) {
			err = nil // someone else has just done so
		}
		dropped = append(dropped, t)
	}
	return dropped, err
}
