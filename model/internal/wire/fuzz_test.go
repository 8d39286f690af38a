package wire

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agentos/agentos/internal/schema"
)

func FuzzEventsSurviveAnyFraming(f *testing.F) {
	f.Add("data: {\"a\":\ndata: 1}\n\n: ping\n\nevent: x\ndata:[DONE]")
	f.Add("\n{\n\n\"error\": 1}")
	f.Fuzz(func(t *testing.T, body string) {
		read := func(r io.Reader) (all []string) {
			events := openEvents(r)
			defer events.close()
			for e, err := events.next(); err == nil; e, err = events.next() {
				all = append(all, string(e.Data))
			}
			return all
		}
		want := read(strings.NewReader(body))
		if got := read(iotest.OneByteReader(strings.NewReader(": hello\n\n" + strings.ReplaceAll(body, "\n", "\r\n")))); !slices.Equal(got, want) {
			t.Fatalf("%q, want %q", got, want)
		}
	})
}

func FuzzAdaptingOnlyLoosens(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#/$defs/n"}},"$defs":{"n":{"type":"array","items":{"$ref":"#"}}}}`, `{"a":[{}]}`)
	f.Add(`{"oneOf":[{"required":["a"],"properties":{"a":{"const":1}}},{"properties":{"a":{"type":"string"},"b c":{}},"additionalProperties":false}]}`, `{"a":"x"}`)
	f.Add(`{"allOf":[{"properties":{"a":{"prefixItems":[{"enum":[1]}],"items":false}}},{"patternProperties":{"b":{"minimum":1}}}]}`, `{"a":[1],"b":2}`)
	f.Fuzz(func(t *testing.T, input, args string) {
		Strict([]byte(input))
		adapted, err := adapt([]byte(input))
		if err != nil {
			return
		} else if !adapted.IsValid() || !slices.Equal(objectOf(adapted).types(), []string{"object"}) {
			t.Fatalf("%s becomes %s", input, adapted)
		}
		if before, err := schema.Compile([]byte(input)); err == nil && strings.HasPrefix(args, "{") && before.Check([]byte(args)) == nil {
			after, err := schema.Compile(adapted)
			if err == nil {
				err = after.Check([]byte(args))
			}
			if err != nil {
				t.Fatalf("%s fits %s, but not %s: %v", args, input, adapted, err)
			}
		}
	})
}
