package files

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
)

const (
	// maxLine bounds the memory of a search. A longer line is searched in pieces.
	maxLine = 1 << 20
	// maxExcerpt is how much of a matching line is shown.
	maxExcerpt = 400
)

type searchArgs struct {
	Pattern string `json:"pattern" jsonschema:"A regular expression (RE2) to find within a line. Start it with (?i) to ignore case."`
	Path    string `json:"path,omitzero" jsonschema:"A folder or a file. The default is the whole workspace."`
	Glob    string `json:"glob,omitzero" jsonschema:"Search only the files that match this glob, such as *.go or src/**/*.ts."`
}

// A scan is the search of one file.
type scan struct {
	path string
	file *os.File
	// done is closed once the fields below it are set.
	done  chan struct{}
	lines []string
	err   error
}

func search(ctx context.Context, v *view, in searchArgs) (string, error) {
	m, err := newMatcher(in.Pattern)
	if err != nil {
		return "", err
	}
	from, err := v.resolve(in.Path)
	if err != nil {
		return "", err
	}
	selected, err := selector(in.Glob, from)
	if err != nil {
		return "", err
	}

	var running sync.WaitGroup
	defer running.Wait()
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	// Files are scanned in parallel and reported in order, so that a result which
	// is cut short is always the same.
	todo, ordered := make(chan *scan, 32), make(chan *scan, 64)
	running.Go(func() {
		defer close(todo)
		defer close(ordered)
		for e := range v.walk(wanted, from, maxDepth) {
			if e.info.IsDir() || !selected(e.path) {
				continue
			}
			s := &scan{path: e.path, done: make(chan struct{})}
			s.file, s.err = openFile(e.dir, e.name, e.info)
			todo <- s
			select {
			case ordered <- s:
			case <-wanted.Done():
			}
		}
	})
	for range min(runtime.GOMAXPROCS(0), 8) {
		running.Go(func() {
			buffer := make([]byte, 64<<10)
			for s := range todo {
				if s.err == nil {
					s.err = s.run(wanted, m, buffer)
					s.file.Close()
				}
				close(s.done)
			}
		})
	}

	var found page
	for s := range ordered {
		<-s.done
		if s.err != nil && !from.info.IsDir() {
			return "", describe(from.shown, s.err)
		}
		for _, line := range s.lines {
			if !found.add(line) {
				return found.String() + "[More lines match: give a narrower pattern, path or glob.]", nil
			}
		}
	}
	if found.Len() == 0 {
		return "No matches. Binary files and files that git ignores are left out.", ctx.Err()
	}
	return found.String(), ctx.Err()
}

// run collects matching lines, until there are more than a result can hold.
func (s *scan) run(ctx context.Context, m matcher, buffer []byte) error {
	text, err := decode(s.file)
	if err != nil {
		return err
	}
	blocks := bufio.NewScanner(text)
	blocks.Buffer(buffer, maxLine)
	blocks.Split(wholeLines)
	for number, size := 1, 0; size <= maxText && blocks.Scan(); {
		if err := ctx.Err(); err != nil {
			return err
		}
		block := blocks.Bytes()
		for index, line := range m.lines(block) {
			found := repair(fmt.Sprintf("%s:%d:%s", s.path, number+index, excerpt(line, m)))
			s.lines = append(s.lines, found)
			if size += len(found); size > maxText {
				break
			}
		}
		number += bytes.Count(block, []byte("\n"))
	}
	return blocks.Err()
}

// wholeLines is a [bufio.SplitFunc] that takes as many lines as it can at once.
func wholeLines(data []byte, atEOF bool) (advance int, token []byte, err error) {
	n := bytes.LastIndexByte(data, '\n') + 1
	if n == 0 && (atEOF || len(data) == maxLine) {
		n = len(data)
	}
	if n == 0 {
		return 0, nil, nil
	}
	return n, data[:n], nil
}

// excerpt shortens a long line to the part around its first match. Secrets are
// masked by their whole value, so it keeps whole words where it can.
func excerpt(line []byte, m matcher) string {
	if len(line) <= maxExcerpt {
		return string(line)
	}
	start := runeStart(line, max(m.FindIndex(line)[0]-maxExcerpt/4, 0))
	end := runeStart(line, min(start+maxExcerpt, len(line)))
	before, after := line[max(start-maxExcerpt, 0):start], line[end:min(end+maxExcerpt, len(line))]
	if i := bytes.LastIndexAny(before, wordBreaks); i >= 0 || len(before) < maxExcerpt {
		start -= len(before) - i - 1
	}
	if i := bytes.IndexAny(after, wordBreaks); i >= 0 {
		end += i
	} else if len(after) < maxExcerpt {
		end = len(line)
	}
	text := string(line[start:end])
	if start > 0 {
		text = "…" + text
	}
	if end < len(line) {
		text += "…"
	}
	return text
}
