package files

import (
	"bytes"
	"errors"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// wordBreaks are where a long line is best cut. Compact JSON has only the quotes.
const wordBreaks = " \t\""

var errBinary = errors.New("a binary file, not text")

// decode returns a file's text as UTF-8, without a byte order mark. Like git, it
// takes a NUL near the start to mean that the file is binary.
func decode(f *os.File) (io.Reader, error) {
	var buffer [4 << 10]byte
	n, err := f.ReadAt(buffer[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	head, text := buffer[:n], io.Reader(f)
	// Only these bytes begin a mark, and other files are faster read directly.
	if n > 0 && (head[0] == 0xEF || head[0] >= 0xFE) {
		head, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), bytes.Clone(head))
		text = transform.NewReader(f, unicode.BOMOverride(transform.Nop))
	}
	if bytes.IndexByte(head, 0) >= 0 {
		return nil, errBinary
	}
	return text, nil
}

// runeStart moves i back to the start of its character.
func runeStart(text []byte, i int) int {
	for start := i; start >= 0 && start > i-utf8.UTFMax; start-- {
		if start == len(text) || utf8.RuneStart(text[start]) {
			return start
		}
	}
	return i
}
