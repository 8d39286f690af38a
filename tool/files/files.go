// Package files gives a model tools to read, search and change one folder. They
// reach nothing outside it, and none of the secrets inside it.
package files

import (
	"context"
	"errors"
	"strings"

	"github.com/agentos/agentos/tool"
)

// maxText bounds the body of a result, and leaves room in 32 KiB for a last line
// that says how to get the rest.
const maxText = 31 << 10

// A Workspace is the folder that the tools see. A call that has a stage sees that
// in its place, and an absolute path into either means the stage's file.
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

// Writers returns write_file and edit_file, which refuse a call that has no stage.
func Writers(w Workspace) []tool.Tool {
	return []tool.Tool{
		writer(w, "write_file", "Create a text file in the workspace, or replace all of one. To change part of a file, use edit_file.", write),
		writer(w, "edit_file", "Replace the text old with new in a file of the workspace. Give both. Old must match exactly one place.", edit),
	}
}

func writer[In any](w Workspace, name, description string, fn func(*view, In) (string, error)) tool.Tool {
	t := reader(w, name, description, func(ctx context.Context, v *view, in In) (string, error) {
		if tool.Current(ctx).Stage == nil {
			return "", errors.New("files can be changed only in a stage, and this task has none")
		}
		return fn(v, in)
	})
	t.Effect, t.Serial = tool.Idempotent, true
	return t
}

func reader[In, Out any](w Workspace, name, description string, fn func(context.Context, *view, In) (Out, error)) tool.Tool {
	return tool.Func(name, description, tool.Read, func(ctx context.Context, in In) (none Out, _ error) {
		v, err := w.open(tool.Current(ctx).Stage)
		if err != nil {
			return none, err
		}
		defer v.close()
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
