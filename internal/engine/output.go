package engine

import (
	"fmt"
	"strings"

	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

// maxReason is the most bytes of outside text in a reason.
const maxReason = 1000

// finished returns a call's result as the model will see it. Output that is too
// long for that is kept in a blob.
func (w *worker) finished(a kernel.Attempt, outcome journal.Outcome, output string) (journal.Payload, []journal.Blob) {
	f := journal.ToolFinished{Call: a.ID, Tool: a.Name, Outcome: outcome, Output: w.clean(output)}
	if len(f.Output) <= a.Shown {
		return f, nil
	}
	blob := journal.NewBlob([]byte(ends(f.Output, tool.MaxOutput, "")))
	f.Blob, f.Output = blob.Hash, ends(f.Output, a.Shown, "; the whole output is in blob "+blob.Hash)
	return f, []journal.Blob{blob}
}

// ends returns text, or about limit bytes from its two ends with a remark between them.
func ends(text string, limit int, remark string) string {
	if len(text) <= limit {
		return text
	}
	head := strings.ToValidUTF8(text[:limit/2], "")
	tail := strings.ToValidUTF8(text[len(text)-limit/2:], "")
	return fmt.Sprintf("%s\n[… %d bytes left out%s …]\n%s", head, len(text)-len(head)-len(tail), remark, tail)
}
