package files

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

type editArgs struct {
	Path       string  `json:"path" jsonschema:"Relative to the workspace."`
	Old        string  `json:"old,omitzero" jsonschema:"The exact text to replace, with enough around it to be unique."`
	New        *string `json:"new,omitzero" jsonschema:"The text to put there. Empty deletes."`
	ReplaceAll bool    `json:"replace_all,omitzero" jsonschema:"Replace every match."`
	OldString  string  `json:"old_string,omitzero" jsonschema:"Another name for old."`
	NewString  *string `json:"new_string,omitzero" jsonschema:"Another name for new."`
}

// texts returns the old and the new text, with LF line ends. Some models fill in
// every property, so an empty one gives way to its other name.
func (in editArgs) texts() (from, to string, err error) {
	if in.New == nil && in.NewString == nil {
		return "", "", errors.New("new is missing: give the text to put in place of old, or an empty one to delete it")
	}
	newText, newString := *cmp.Or(in.New, in.NewString), *cmp.Or(in.NewString, in.New)
	from, to = cmp.Or(in.Old, in.OldString), cmp.Or(newText, newString)
	switch {
	case from == "":
		err = errors.New("old is missing or empty: give the text to replace, or use write_file for a whole file")
	case from != cmp.Or(in.OldString, in.Old), to != cmp.Or(newString, newText):
		err = errors.New("old_string and new_string are other names for old and new: give only one of each")
	case withLF(from) == withLF(to):
		err = errors.New("old and new are the same, so nothing would change; to change line endings, use write_file")
	}
	return withLF(from), withLF(to), err
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func edit(v *view, in editArgs) (string, error) {
	from, to, err := in.texts()
	if err != nil {
		return "", err
	}
	t, err := v.destination(in.Path)
	if err != nil {
		return "", err
	}
	count, err := t.edit(from, to, in.ReplaceAll)
	if err != nil {
		return "", describe(t.shown, err)
	}
	if count == 1 {
		return fmt.Sprintf("Edited %s.", t.shown), nil
	}
	return fmt.Sprintf("Edited %s in %d places.", t.shown, count), nil
}

func (t target) edit(from, to string, all bool) (count int, err error) {
	text, codec, err := t.load()
	if err != nil {
		return 0, err
	}
	if !utf8.ValidString(text) && utf8.RuneCountInString(to) != len(to) {
		return 0, errors.New("not UTF-8, and its encoding is unknown, so new can hold only ASCII")
	}
	lf := withLF(text)
	first, last := strings.Index(lf, from), strings.LastIndex(lf, from)
	count = strings.Count(lf, from)
	switch {
	case count == 0:
		return 0, miss(lf, from, to)
	case first != last && !all:
		return 0, fmt.Errorf("old matches %d places, from line %d to line %d: include more of the text around one, or set replace_all",
			max(count, 2), lineAt(lf, first), lineAt(lf, last)) // overlapping matches are counted once
	case len(text)+count*(len(to)-len(from)) > maxFile:
		return 0, errTooLarge
	}
	if text, err = codec.NewEncoder().String(replace(text, from, to)); err != nil {
		return 0, err
	}
	return count, t.save(text)
}

// load returns a file's text, and the encoding that gives back its very bytes.
func (t target) load() (string, encoding.Encoding, error) {
	if t.info == nil {
		return "", nil, errMissing
	}
	f, err := openFile(t.dir, t.name, t.info)
	if err != nil {
		return "", nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if err != nil {
		return "", nil, err
	}
	if len(data) > maxFile {
		return "", nil, errTooLarge
	}
	codec := encoding.Nop // a UTF-8 mark stays in the text, where no edit touches it
	switch string(data[:min(len(data), 2)]) {
	case "\xff\xfe":
		codec = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case "\xfe\xff":
		codec = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	text, err := codec.NewDecoder().String(string(data))
	if back, _ := codec.NewEncoder().String(text); err != nil || back != string(data) || strings.Contains(text, "\x00") {
		return "", nil, errBinary
	}
	return text, codec, nil
}

// replace matches from whatever the text's line ends are. What it puts in ends its
// lines as the line of the match does, and all other bytes stay as they were.
func replace(text, from, to string) string {
	var out strings.Builder
	toCRLF, crlf := strings.ReplaceAll(to, "\n", "\r\n"), false
	lineEnd := -1 // in text; looked up once a line, so that the time stays linear
	at := 0
	// skip moves over n bytes of the LF form.
	skip := func(n int) {
		for range n {
			if strings.HasPrefix(text[at:], "\r\n") {
				at++
			}
			at++
		}
	}
	for kept := range strings.SplitSeq(withLF(text), from) {
		start := at
		skip(len(kept))
		out.WriteString(text[start:at])
		if at == len(text) {
			break
		}
		if at > lineEnd {
			lineEnd = len(text)
			end := strings.IndexByte(text[at:], '\n')
			if end >= 0 {
				lineEnd = at + end
			}
			crlf = strings.HasSuffix(text[:strings.LastIndexByte(text[:min(lineEnd+1, len(text))], '\n')+1], "\r\n")
		}
		skip(len(from))
		if crlf {
			out.WriteString(toCRLF)
		} else {
			out.WriteString(to)
		}
	}
	return out.String()
}

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// miss says what is the likeliest reason that from is not in the text.
func miss(text, from, to string) error {
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	hint := "read the file again and copy the text exactly"
	first, _, _ := strings.Cut(strings.TrimSpace(from), "\n")
	at := strings.Index(text, strings.TrimSpace(first))
	switch {
	case first == "":
	case strings.Contains(squeeze(text), squeeze(from)):
		hint = "it differs only in spaces, tabs or line breaks; " + hint
	case strings.TrimSpace(to) != "" && strings.Contains(text, to):
		hint = fmt.Sprintf("new is at line %d, so the edit may be made already; if not, %s", lineAt(text, strings.Index(text, to)), hint)
	case at >= 0:
		hint = fmt.Sprintf("its first line is at line %d, but what follows differs; %s", lineAt(text, at), hint)
	}
	return errors.New("old was not found: " + hint)
}
