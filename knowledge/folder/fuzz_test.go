package folder

import (
	"reflect"
	"testing"
	"time"

	"github.com/agentos/agentos/knowledge"
)

func FuzzEntriesReadBack(f *testing.F) {
	f.Add("---\nuntrusted: true\nlinks: [{to: a}]\n---\nbody\r\n", "a \"b\"\n\u2028", "cites")
	f.Fuzz(func(t *testing.T, text, source, relation string) {
		now := time.Unix(1700000000, 1).UTC()
		if e, err := decode("a", []byte(text), now); err == nil && check(e) != nil {
			t.Fatalf("%q gives %+v, which cannot be stored", text, e)
		}
		want := knowledge.Entry{Path: "a", Kind: knowledge.Semantic, Text: text, Source: source, Updated: now, Links: []knowledge.Link{{To: "b", Relation: relation}}}
		if got, err := decode("a", encode(want), now); check(want) == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("%#v, %v, want %#v", got, err, want)
		}
	})
}
