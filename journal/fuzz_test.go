package journal

import (
	"bytes"
	"maps"
	"slices"
	"testing"
)

func FuzzEventsReadBack(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(payloads)) {
		p, _ := Decode(name, []byte("{}"))
		data, _ := Encode(p)
		f.Add(name, data)
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		p, err := Decode(name, data)
		if err != nil {
			return
		}
		first, err := Encode(p)
		if err == nil {
			p, err = Decode(name, first)
		}
		if err != nil {
			t.Fatal(err)
		}
		if second, err := Encode(p); !bytes.Equal(first, second) {
			t.Fatalf("%s, and then %s, %v", first, second, err)
		}
	})
}

func FuzzAnAddressHasOneSpelling(f *testing.F) {
	f.Add("run.step.1", "run.step.01")
	f.Fuzz(func(t *testing.T, one, other string) {
		a, errA := ParseAddress(one)
		if b, errB := ParseAddress(other); errA == nil && errB == nil && (a.Number < 1 || (a == b) != (one == other)) {
			t.Fatalf("%q is %v, and %q is %v", one, a, other, b)
		}
	})
}
