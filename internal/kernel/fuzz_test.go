package kernel

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/agentos/agentos/journal"
)

func TestAQuotationFitsHoweverItsDocumentWasSaved(t *testing.T) {
	var k Kernel
	k.Memory.Passages = []journal.Passage{{Ref: 1, Text: "The cafe\u0301’s o\ufb03ce\u00a0is\r\nshut."}}
	if cited, err := k.grounded(`"The café's office is shut" [ref 1]`); cited != 1 {
		t.Error(err)
	}
}

func FuzzCitations(f *testing.F) {
	f.Add("It’s open\nat Nine, [ref 2].", `As “said”, [Ref 1, ref 1] and [ref 99999999999999999999]`)
	f.Fuzz(func(t *testing.T, passage, answer string) {
		var k Kernel
		if cited, _ := k.grounded(answer); cited > 0 {
			t.Fatalf("%q cites %d passages, and there are none", answer, cited)
		}
		k.Memory.Passages = []journal.Passage{{Ref: 1, Text: passage}}
		if _, err := k.grounded(answer + " [ref 2]"); err == nil {
			t.Fatalf("%q hides a false citation", answer)
		}
		if cited, err := k.grounded(`"` + passage + `" [ref 1]`); cited != 1 && passage != "" && utf8.ValidString(passage) && !strings.ContainsAny(passage, `"“”`) {
			t.Fatalf("a true quotation counts %d times: %v", cited, err)
		}
	})
}
