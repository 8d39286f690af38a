package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/internal/control"
	"github.com/agentos/agentos/internal/kernel"
	"github.com/agentos/agentos/internal/paging"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// maxReason is the most bytes of outside text in a reason.
const maxReason = 1000

// finished returns a call's result as the model will see it. Files, and text
// that is too long for that, are kept in blobs.
func (w *worker) finished(a kernel.Attempt, outcome journal.Outcome, result tool.Result) (journal.Payload, []journal.Blob) {
	f := journal.ToolFinished{Call: a.ID, Tool: a.Name, Outcome: outcome, Output: w.clean(result.Text)}
	var blobs []journal.Blob
	if len(f.Output) > a.Shown {
		blobs = append(blobs, journal.NewBlob([]byte(paging.Ends(f.Output, tool.MaxOutput, ""))))
		f.Blob, f.Output = blobs[0].Hash, paging.Ends(f.Output, a.Shown, blobs[0].Hash)
	}
	lines, size := []string{f.Output}, 0
	for _, file := range result.Files {
		name := w.clean(file.Name)
		switch size += len(file.Data); {
		case size >= tool.MaxOutput:
			lines = append(lines, fmt.Sprintf("[%s is left out: a call's files must be under %d MiB]", name, tool.MaxOutput>>20))
		case model.FileType(file.Data) == "":
			lines = append(lines, fmt.Sprintf("[%s is left out: it is not an image or a PDF]", name))
		default:
			stored, blob := StoreFile(name, file.Data)
			f.Files, blobs = append(f.Files, stored), append(blobs, blob)
			lines = append(lines, fmt.Sprintf("[%s: %s, %d bytes]", name, stored.Type, len(file.Data)))
		}
	}
	if f.Output == "" {
		lines = lines[1:]
	}
	f.Output = strings.Join(lines, "\n")
	return f, blobs
}

// narrowed leaves in a result only the fields that the task's grants let it have.
func narrowed(a kernel.Attempt, result tool.Result) tool.Result {
	for _, fields := range a.Results {
		kept, _ := control.Narrow(jsontext.Value(result.Text), fields)
		if kept == nil {
			return tool.Result{Text: "The call succeeded. Its result is withheld, since it is not JSON and your grants cover only some fields."}
		}
		result = tool.Result{Text: string(kept)}
	}
	return result
}

// withheld is narrowed for the text of an error, which could hold anything.
func withheld(a kernel.Attempt, text string) string {
	if a.Results != nil {
		return "The call failed. Its error is withheld, since your grants cover only some fields."
	}
	return text
}

// StoreFile returns a file as an event names it, and the blob that holds it.
func StoreFile(name string, data []byte) (model.File, journal.Blob) {
	blob := journal.NewBlob(data)
	return model.File{Name: name, Type: model.FileType(data), Blob: blob.Hash}, blob
}

// clean makes outside text fit to record.
func (w *worker) clean(text string) string {
	return strings.ToValidUTF8(w.binding.Mask(text), "\uFFFD")
}

// reason is clean for text that explains an event, which must be short.
func (w *worker) reason(text string) string { return paging.Ends(w.clean(text), maxReason, "") }

// outputReader returns [tool.ReadOutput], which reads only this thread's own results.
func (w *worker) outputReader(shown int) tool.Tool {
	own, noted := slices.Clone(w.kernel.Outputs), slices.Clip(w.blobs)
	return tool.Tool{Run: func(_ context.Context, call tool.Call) (tool.Result, error) {
		var in paging.Reading
		if err := json.Unmarshal(call.Args, &in); err != nil || !slices.Contains(own, in.Blob) {
			return tool.Result{}, errors.New("no result of this task has that blob")
		}
		data, err := w.readBlob(noted, in.Blob)
		return tool.Result{Text: paging.Page(data, in.Offset, shown)}, err
	}}
}
