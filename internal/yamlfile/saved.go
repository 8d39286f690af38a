package yamlfile

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// encodingOf goes by the byte order mark, and leaves that in the text.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return encoding.Nop
}

// lines returns a file's lines as UTF-8, and how each but the last ends.
func lines(data []byte) (all, ends []string) {
	text, _ := encodingOf(data).NewDecoder().String(string(data)) // it replaces what it cannot read
	return lineEnd.Split(text, -1), lineEnd.FindAllString(text, -1)
}

// Text returns a file as UTF-8 with LF line ends.
func Text(data []byte) string {
	all, _ := lines(data)
	return strings.Join(all, "\n")
}

// Set returns a YAML file with another value at a path. Its encoding, the end of each line, its comments
// and all other bytes are as they were. A list grows by the position after its last.
func Set(data []byte, path []string, value jsontext.Value) ([]byte, error) {
	before, ends := lines(data)
	text, err := set(strings.Join(before, "\n"), path, value)
	if err != nil {
		return nil, err
	} else if len(ends) == 0 {
		ends = []string{"\n"}
	}
	after, same := strings.Split(text, "\n"), 0
	for i, line := range after[:len(after)-1] {
		was := max(same, i+len(before)-len(after)) // the lines that differ are adjacent
		if i == same && i < len(before) && line == before[i] {
			was, same = i, i+1
		}
		after[i] += ends[min(was, len(ends)-1)]
	}
	return encodingOf(data).NewEncoder().Bytes([]byte(strings.Join(after, "")))
}
