package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

type readArgs struct {
	Path   string `json:"path" jsonschema:"Relative to the workspace."`
	Offset int    `json:"offset,omitzero" jsonschema:"The first line to read, counting from 1."`
	Limit  int    `json:"limit,omitzero" jsonschema:"The most lines to read."`
	Column int    `json:"column,omitzero" jsonschema:"Only to go on with a very long line: the byte of it to start at."`
}

func read(ctx context.Context, v *view, in readArgs) (tool.Result, error) {
	if in.Offset < 0 || in.Limit < 0 || in.Column < 0 {
		return tool.Result{}, errors.New("offset, limit and column cannot be negative")
	}
	in.Offset, in.Column = max(in.Offset, 1), max(in.Column, 1)
	t, err := v.resolve(in.Path)
	if err != nil {
		return tool.Result{}, err
	}
	if t.info.IsDir() {
		return tool.Result{}, describe(t.shown, errors.New("a folder; use list_files"))
	}
	result, err := readFile(ctx, t, in)
	if err != nil {
		return tool.Result{}, describe(t.shown, err)
	}
	return result, nil
}

// readFile returns an image or a PDF whole, and a part of any other file as text.
func readFile(ctx context.Context, t target, in readArgs) (tool.Result, error) {
	f, err := openFile(t.dir, t.name, t.info)
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	head := make([]byte, 16)
	if n, _ := f.ReadAt(head, 0); model.FileType(head[:n]) != "" { // reading it as text meets any error again
		data, err := io.ReadAll(io.LimitReader(f, tool.MaxOutput))
		return tool.Output(t.shown, string(data)), err
	}
	part, err := readPart(ctx, f, in)
	return tool.Result{Text: repair(part)}, err
}

func readPart(ctx context.Context, f *os.File, in readArgs) (string, error) {
	text, err := decode(f)
	if err != nil {
		return "", err
	}
	r := bufio.NewReaderSize(text, maxText+1)
	if err := seek(ctx, r, in.Offset, in.Column); err != nil {
		return "", err
	}
	window, err := r.Peek(maxText + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}

	size, lines := 0, 0
	for line := range bytes.Lines(window) {
		if size+len(line) > maxText || in.Limit > 0 && lines == in.Limit {
			break
		}
		size, lines = size+len(line), lines+1
	}
	switch {
	case size == len(window):
		return string(window), nil
	case lines > 0:
		return fmt.Sprintf("%s[The file goes on: read again with offset=%d.]", window[:size], in.Offset+lines), nil
	}
	// Secrets are masked by their whole value, so the cut avoids the middle of a word.
	size = runeStart(window, maxText)
	if i := bytes.LastIndexAny(window[:size], wordBreaks); i > maxText/2 {
		size = i + 1
	}
	return fmt.Sprintf("%s\n[The line goes on: read again with offset=%d and column=%d, or skip it with offset=%d.]",
		window[:size], in.Offset, in.Column+size, in.Offset+1), nil
}

// seek moves r to a line, and to a byte of that line.
func seek(ctx context.Context, r *bufio.Reader, offset, column int) error {
	lines, inLine := 0, false
	for lines < offset-1 || inLine {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece, err := r.ReadSlice('\n')
		if !inLine && len(piece) > 0 {
			lines++
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if inLine = errors.Is(err, bufio.ErrBufferFull); err != nil && !inLine {
			return err
		}
	}
	if _, err := r.Peek(1); errors.Is(err, io.EOF) && offset > 1 {
		return fmt.Errorf("offset %d is past the end; the last line is %d", offset, lines)
	}
	for skip := column - 1; skip > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece, err := r.Peek(min(skip, r.Size()))
		if err != nil || bytes.IndexByte(piece, '\n') >= 0 {
			return fmt.Errorf("column %d is past the end of line %d", column, offset)
		}
		n, _ := r.Discard(len(piece))
		skip -= n
	}
	return nil
}
