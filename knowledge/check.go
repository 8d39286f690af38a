package knowledge

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits of an entry. [Check] refuses a write that is past one.
const (
	MaxPath  = 512     // bytes in a path, a kind or a relation
	MaxName  = 200     // bytes in one name of a path
	MaxText  = 4 << 20 // bytes of text and source together
	MaxLinks = 1000
)

// ErrInvalid is the class of the errors of [Check] and [CheckPath].
var ErrInvalid = errors.New("invalid")

var device = regexp.MustCompile(`(?i)^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)`)

// CheckPath accepts names joined by slashes, if each can name a visible file on
// Linux, macOS and Windows. So no path can lead out of a folder that it starts with.
func CheckPath(path string) error {
	if fault := pathFault(path); fault != "" {
		return fmt.Errorf("%w path %.80q: %s", ErrInvalid, path, fault)
	}
	return nil
}

func pathFault(path string) string {
	switch {
	case len(path) > MaxPath:
		return fmt.Sprintf("shorten it to %d bytes", MaxPath)
	case !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) || strings.ContainsAny(path, `\:*?"<>|`):
		return `use printable characters other than \ : * ? " < > |`
	case strings.Contains(strings.ToLower(path), ".md/"):
		return "the name of a folder cannot end in .md"
	}
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case name == "":
			return "use names joined by single slashes, like notes/deploy"
		case len(name) > MaxName:
			return fmt.Sprintf("shorten each name to %d bytes", MaxName)
		case strings.Trim(name, ". ") != name:
			return "a name cannot start or end with a dot or a space"
		case device.MatchString(name):
			return "Windows reserves the name " + name + "; choose another"
		}
	}
	return ""
}

// Check returns why writes cannot be one commit, whatever a store holds.
func Check(writes []Write) error {
	seen := make(map[string]bool, len(writes))
	for _, w := range writes {
		if err := CheckPath(w.Path); err != nil {
			return err
		}
		fault := w.fault()
		if seen[w.Path] {
			fault = "it is written twice in one commit"
		}
		if fault != "" {
			return fmt.Errorf("%w entry %s: %s", ErrInvalid, w.Path, fault)
		}
		seen[w.Path] = true
	}
	return nil
}

func (w Write) fault() string {
	switch {
	case w.Version < AnyVersion:
		return fmt.Sprintf("there is no version %d", w.Version)
	case w.Delete:
		return ""
	case len(w.Text)+len(w.Source) > MaxText:
		return fmt.Sprintf("it is over %d MiB; divide it into several entries", MaxText>>20)
	case !isText(w.Text) || !isText(w.Source):
		return "it is not text; use UTF-8 with no NUL bytes"
	case !isLabel(string(w.Kind)):
		return "its kind must be a few words of text"
	case len(w.Links) > MaxLinks:
		return fmt.Sprintf("it has over %d links", MaxLinks)
	case len(w.Vectors) > 0 && len(w.Vectors) != len(Split(w.Text)):
		return "it needs one vector for each passage, or none"
	}
	for _, link := range w.Links {
		if fault := pathFault(link.To); fault != "" {
			return fmt.Sprintf("link to %.80q: %s", link.To, fault)
		}
		if !isLabel(link.Relation) {
			return "a relation must be a few words of text"
		}
	}
	for _, vector := range w.Vectors {
		if len(vector) == 0 || slices.ContainsFunc(vector, func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }) {
			return "a vector must hold finite numbers"
		}
	}
	return ""
}

func isText(s string) bool  { return utf8.ValidString(s) && !strings.Contains(s, "\x00") }
func isLabel(s string) bool { return len(s) <= MaxPath && isText(s) }

// Stale reports whether the write conflicts with an entry's version, which is 0 if there is no entry.
func (w Write) Stale(current int64) bool { return w.Version != AnyVersion && w.Version != current }

// CheckVersions returns a [*Conflict] that lists the stale writes in order, if
// there are any. The function current returns an entry's version, or 0.
func CheckVersions(writes []Write, current func(path string) (int64, error)) error {
	var stale []string
	for _, w := range writes {
		version, err := current(w.Path)
		if err != nil {
			return err
		}
		if w.Stale(version) {
			stale = append(stale, w.Path)
		}
	}
	if stale != nil {
		return &Conflict{stale}
	}
	return nil
}

// Prefix returns what the paths under a folder start with. A folder may be
// given with or without its last slash.
func Prefix(folder string) string {
	if folder == "" || strings.HasSuffix(folder, "/") {
		return folder
	}
	return folder + "/"
}

// Under reports whether a path is under one of the folders.
func Under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path, Prefix(folder)) })
}
