package wire

import (
	"slices"

	"github.com/go-json-experiment/json"
)

// Encode returns a part of a request, for [Body.Splice].
func Encode[T any](part *T) ([]byte, error) { return json.Marshal(part, Lenient) }

// End returns the offset at which b's array closes.
func (b *Body) End() int { return len(b.buf) - len(closing) }

// Splice replaces the bytes between two offsets, for a format whose last element
// can grow too. It moves all that follows. The caller keeps the JSON valid.
func (b *Body) Splice(from, to int, with []byte) {
	b.unshare()
	b.buf = slices.Replace(b.buf, from, to, with...)
}
