// Package files gives a model tools to read, list and search one folder. They
// reach nothing outside it, and none of the secrets inside it.
package files

import (
	"context"
	"strings"

	"github.com/agentos/agentos/tool"
)

// maxText bounds the body of a result, and leaves room in 32 KiB for a last line
// that says how to get the rest.
const maxText = 31 << 10

// A Workspace is the folder that the tools see.
type Workspace struct {
	Dir string
	// Hidden lists the absolute paths of files and folders that stay out of reach
	// although they lie inside Dir. One that lies above Dir hides nothing.
	Hidden []string
}

// New returns read_file, list_files and search_files.
func New(w Workspace) []tool.Tool {
	return []tool.Tool{
		reader(w, "read_file", "Read a text file, an image or a PDF in the workspace. Long text comes in parts.", read),
		reader(w, "list_files", "List the files under a folder of the workspace, except those that git ignores.", list),
		reader(w, "search_files",
			"Search the workspace's text files, except those that git ignores. Returns path:line:text for each matching line.", search),
	}
}

func reader[In, Out any](w Workspace, name, description string, fn func(context.Context, *view, In) (Out, error)) tool.Tool {
	return tool.Func(name, description, tool.Read, func(ctx context.Context, in In) (none Out, _ error) {
		v, err := w.open()
		if err != nil {
			return none, err
		}
		defer v.root.Close()
		return fn(ctx, v, in)
	})
}

// A page is a result made of lines.
type page struct {
	strings.Builder
}

// add appends a line, or reports that it does not fit.
func (p *page) add(line string) bool {
	line = repair(line)
	if p.Len()+len(line) >= maxText {
		return false
	}
	p.WriteString(line)
	p.WriteByte('\n')
	return true
}

// repair makes text valid UTF-8 without making it longer, so that it stays within
// its bound when the runtime encodes it.
func repair(text string) string { return strings.ToValidUTF8(text, "?") }
