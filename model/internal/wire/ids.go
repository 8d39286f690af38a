package wire

import (
	"crypto/sha256"
	"strings"

	"github.com/agentos/agentos/model"
)

// IDs names the calls of one history on the wire. A name depends only on the
// calls up to it, so it is the same on every request and after a restart.
// The zero value is ready to use.
type IDs struct {
	taken  map[string]bool
	byCall map[string]string
}

const alphanumerics = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// Assign names the next call: by its provider's id if that is legal and unused,
// or else by nine letters and digits, which every provider accepts.
func (ids *IDs) Assign(call model.Call, legal bool) string {
	if ids.taken == nil {
		ids.taken, ids.byCall = map[string]bool{"": true}, map[string]string{}
	}
	id := call.ProviderID
	for seed := call.ID; !legal || ids.taken[id]; seed += "+" {
		sum := sha256.Sum256([]byte(seed))
		for i, b := range sum[:9] {
			sum[i] = alphanumerics[int(b)%len(alphanumerics)]
		}
		id, legal = string(sum[:9]), true
	}
	ids.taken[id], ids.byCall[call.ID] = true, id
	return id
}

// Of returns the name assigned to the call whose [model.Call.ID] is callID.
func (ids *IDs) Of(callID string) string { return ids.byCall[callID] }

// Alphanumeric reports whether id holds only ASCII letters, digits and the
// characters in also.
func Alphanumeric(id, also string) bool {
	return !strings.ContainsFunc(id, func(r rune) bool {
		return !strings.ContainsRune(alphanumerics, r) && !strings.ContainsRune(also, r)
	})
}
