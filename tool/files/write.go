package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/ignore"
)

// maxFile bounds a file that is written or edited, since it is held in memory.
const maxFile = 16 << 20

var (
	errIgnored  = errors.New("ignored by git, so a change to it would never reach the workspace: use another path, or change .gitignore first")
	errShared   = errors.New("in a shared folder, which can only be read")
	errTooLarge = fmt.Errorf("over the limit of %d MiB for writing", maxFile>>20)
)

type writeArgs struct {
	Path    string `json:"path" jsonschema:"Relative to the workspace. Missing folders are created."`
	Content string `json:"content" jsonschema:"The whole text of the file."`
}

func write(v *view, in writeArgs) (string, error) {
	t, err := v.destination(in.Path)
	if err != nil {
		return "", err
	}
	if err := t.save(in.Content); err != nil {
		return "", describe(t.shown, err)
	}
	verb := "Replaced"
	if t.info == nil {
		verb = "Created"
	}
	return fmt.Sprintf("%s %s (%d bytes).", verb, t.shown, len(in.Content)), nil
}

// destination resolves a file that may be written. It has no info if it does not exist yet.
func (v *view) destination(name string) (target, error) {
	shown, ok := v.relative(name)
	if !ok {
		return target{}, v.outside(name)
	}
	existing, missing := shown, ""
	t, err := v.resolve(existing)
	for errors.Is(err, errMissing) && existing != "." {
		existing, missing = path.Dir(existing), path.Join(path.Base(existing), missing)
		t, err = v.resolve(existing)
	}
	if err != nil {
		return target{}, err
	}
	first, _, _ := strings.Cut(missing, "/")
	_, absent := t.dir.Lstat(path.Join(t.name, first))
	t.shown, t.path, t.name = shown, path.Join(t.path, missing), path.Join(t.name, missing)
	if missing != "" {
		t.info = nil
	}
	switch {
	case t.dir != v.root:
		err = errShared
	case t.info == nil && absent == nil:
		err = errors.New("behind a link that leads nowhere: write to the file that it should lead to")
	case t.info != nil && t.info.IsDir(), strings.HasSuffix(name, "/"):
		err = errors.New("a folder: name a file")
	case t.info != nil && !t.info.Mode().IsRegular():
		err = errSpecial
	default:
		err = v.lands(t.path)
	}
	if err != nil {
		return target{}, describe(shown, err)
	}
	return t, nil
}

// lands says why a file at this path could not go from the stage to the workspace.
func (v *view) lands(name string) error {
	var rules ignore.Rules
	for step := range lineage(name) {
		if slices.ContainsFunc(v.reserved, func(r string) bool { return strings.EqualFold(r, step) }) {
			return errSecret
		}
		if step != "." && rules.Ignore(step, step != name) {
			return errIgnored
		}
		rules = rules.With(v.root, path.Join(step, ignore.File), step)
	}
	return nil
}

// save puts a new file in the target's place. So a failure leaves the old one
// whole, and nothing is written through a hard link.
func (t target) save(content string) error {
	if len(content) > maxFile {
		return errTooLarge
	}
	if err := t.dir.MkdirAll(path.Dir(t.name), 0o777); err != nil {
		return err
	}
	draft := path.Join(path.Dir(t.name), ".draft-"+rand.Text())
	f, err := t.dir.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if t.info != nil {
		err = f.Chmod(t.info.Mode() & fs.ModePerm)
	}
	if err == nil {
		_, err = f.WriteString(content)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = t.dir.Rename(draft, t.name)
	}
	if err != nil {
		_ = t.dir.Remove(draft) // the first error is the one to report
	}
	return err
}
