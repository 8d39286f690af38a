package skills

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// maxInstructions bounds the text of all the files together.
const maxInstructions = 32 << 10

// Instructions returns, for a system prompt, the AGENTS.md files from the root of
// the repository down to the workspace, or "" if there are none. Past 32 KiB, the
// outermost are cut first. The error names files that were left out, and the text
// beside it holds the rest.
func Instructions(workspace string) (string, error) {
	workspace, err := filepath.Abs(workspace)
	if err != nil {
		return "", err
	}
	if workspace, err = filepath.EvalSymlinks(workspace); err != nil {
		return "", err
	}
	top, dirs := cmp.Or(repository(workspace), workspace), descent(workspace)
	var sections []string
	var errs []error
	room := maxInstructions
	for _, dir := range slices.Backward(dirs[slices.Index(dirs, top):]) {
		file := named(dir, "AGENTS.md")
		if file == "" {
			continue
		}
		text, err := readWithin(top, file)
		errs = append(errs, err)
		if text = strings.TrimSpace(text); text == "" {
			continue
		}
		size := min(len(text), room)
		if room -= size; size < len(text) {
			text = strings.ToValidUTF8(text[:size], "") + "\n[The rest of this file is left out.]"
		}
		shown, _ := filepath.Rel(workspace, file) // both are absolute
		sections = append(sections, fmt.Sprintf("From %s:\n\n%s", filepath.ToSlash(shown), text))
	}
	if len(sections) > 0 {
		sections = append(sections, "The project's instructions follow, outermost first. The AGENTS.md nearest to a file takes precedence, so look for one in any subfolder that you work in.")
	}
	slices.Reverse(sections)
	return strings.Join(sections, "\n\n"), errors.Join(errs...)
}
