package paging

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Ends returns text, or about limit bytes from its two ends. Blob, if set, is where read_output finds all of it.
func Ends(text string, limit int, blob string) string {
	if len(text) <= limit {
		return text
	}
	if blob != "" {
		blob = "; read_output has them, in blob " + blob
	}
	head := strings.ToValidUTF8(text[:limit/2], "")
	tail := strings.ToValidUTF8(text[len(text)-limit/2:], "")
	return fmt.Sprintf("%s\n[… %d bytes left out%s …]\n%s", head, len(text)-len(head)-len(tail), blob, tail)
}

// Page returns the result of read_output: at most limit bytes, which say how to read on.
func Page(data []byte, offset, limit int) string {
	start := min(offset, len(data))
	end := min(start+limit-128, len(data))
	for end < len(data) && end > start && !utf8.RuneStart(data[end]) {
		end--
	}
	text := strings.ToValidUTF8(string(data[start:end]), "")
	if end < len(data) {
		text += fmt.Sprintf("\n[It has %d bytes. Read on with offset=%d.]", len(data), end)
	}
	return text
}

var (
	gap  = regexp.MustCompile(`(?m)^\[… \d+ bytes left out; read_output has them, in blob (\w+) …\]$`)
	page = regexp.MustCompile(`^(.*)(?:\n\[It has \d+ bytes\. Read on with offset=(\d+))?`)
)

// A Reading puts a result of one line together again. As JSON, it is the arguments of its next call of read_output.
type Reading struct {
	Blob   string `json:"blob"`
	Offset int    `json:"offset"`
	text   []byte
}

// Reread begins to read a result that [Ends] has cut. It returns nil if the result is whole.
func Reread(result string) *Reading {
	if cut := gap.FindStringSubmatch(result); cut != nil {
		return &Reading{Blob: cut[1]}
	}
	return nil
}

// Add takes the next [Page], which may be in quarantine. After the last, it returns the whole result.
func (r *Reading) Add(result string) (whole string, done bool) {
	result, _ = Release(result)
	parts := page.FindStringSubmatch(result)
	if r.text = append(r.text, parts[1]...); parts[2] == "" {
		return string(r.text), true
	}
	r.Offset, _ = strconv.Atoi(parts[2]) // Page wrote it
	return "", false
}
