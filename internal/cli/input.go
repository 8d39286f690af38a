package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentos/agentos"
)

// An input is stdin, as text.
type input struct {
	terminal bool
	piped    bool // a pipe or a file, and not a terminal or the null device
	text     *bufio.Reader
	pending  chan typedLine // a read that outlived the question that began it
}

type typedLine struct {
	text string
	err  error
}

func newInput(file *os.File) *input {
	in := &input{terminal: term.IsTerminal(int(file.Fd())), text: bufio.NewReader(file)}
	if info, err := file.Stat(); err == nil && info.Mode()&os.ModeCharDevice == 0 {
		in.piped, in.text = true, bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	}
	return in
}

// all reads to the end, or just past the limit on an input.
func (in *input) all() (string, error) {
	data, err := io.ReadAll(io.LimitReader(in.text, agentos.MaxInput+1))
	return string(data), err
}

// line reads one line without the space around it, unless ctx ends first.
func (in *input) line(ctx context.Context) (string, error) {
	if in.pending == nil {
		in.pending = make(chan typedLine, 1)
		go func(done chan<- typedLine) {
			text, err := in.text.ReadString('\n')
			if text != "" {
				err = nil
			}
			done <- typedLine{strings.TrimSpace(text), err}
		}(in.pending)
	}
	select {
	case l := <-in.pending:
		in.pending = nil
		return l.text, l.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// discard drops the lines typed so far, which must not answer a question that
// has not been shown yet.
func (in *input) discard(ctx context.Context) {
	for err := error(nil); err == nil; {
		brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
		_, err = in.line(brief)
		cancel()
	}
}
