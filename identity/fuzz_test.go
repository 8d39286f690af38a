package identity

import (
	"testing"
	"unicode/utf8"
)

func FuzzTokensStateOnlyWhatWasSigned(f *testing.F) {
	key, _ := NewKey()
	signer, err := Parse(key)
	if err != nil {
		f.Fatal(err)
	}
	f.Add("a@b", 100, "A")
	f.Fuzz(func(t *testing.T, name string, at int, patch string) {
		if !utf8.ValidString(name) {
			return
		}
		token, _ := signer.Sign(Claims{Agent: name, Definition: "d", Tenant: name, Tool: "t" + name})
		want, err := Verify(token, signer.Keys())
		if err != nil || want.Agent != name || want.Tenant != name || want.Tool != "t"+name {
			t.Fatalf("%q gives %+v, %v", name, want, err)
		}
		changed := []byte(token)
		copy(changed[uint(at)%uint(len(token)):], patch)
		if got, err := Verify(string(changed), signer.Keys()); err == nil && got != want {
			t.Fatalf("a changed token states %+v", got)
		}
	})
}
