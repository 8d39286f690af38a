package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/internal/yamlfile"
	"github.com/agentos/agentos/knowledge"
)

// Documents are committed in batches of about so many bytes, or so many files.
const (
	batchBytes = 1 << 20
	batchFiles = 200
)

// addDocuments stores the text files under some paths, each under its folder's
// name. It passes over hidden files and links, and names what it cannot read.
func (a *app) addDocuments(ctx context.Context, k shelf, roots []string, under string, untrusted bool) error {
	var batch []knowledge.Write
	var size, added, same int
	flush := func() (err error) {
		if len(batch) > 0 {
			err = k.Commit(ctx, batch...)
		}
		added, batch, size = added+len(batch), nil, 0
		return err
	}
	add := func(file, name string) error {
		text, err := yamlfile.ReadText(file)
		w := knowledge.Write{Entry: knowledge.Entry{Path: name, Version: knowledge.AnyVersion, Text: text, Source: file, Untrusted: untrusted}}
		var old knowledge.Entry
		if err == nil {
			err = knowledge.Check([]knowledge.Write{w}) // or it would fail its whole batch
		}
		if err == nil {
			old, err = k.Read(ctx, name)
		}
		switch {
		case err != nil && !errors.Is(err, knowledge.ErrNotFound):
			a.err.printf("%sleft out: %s\n", a.err.paint(yellow, "! "), view.Line(err.Error(), 300))
		case old.Text == text && old.Untrusted == untrusted || strings.TrimSpace(text) == "":
			same++
		default:
			if batch, size = append(batch, w), size+len(text); size >= batchBytes || len(batch) >= batchFiles {
				return flush()
			}
		}
		return nil
	}
	for _, root := range roots {
		abs, err := filepath.Abs(root)
		if err == nil {
			abs, err = filepath.EvalSymlinks(abs)
		}
		if err != nil {
			return usageError{err}
		}
		err = filepath.WalkDir(abs, func(file string, d fs.DirEntry, err error) error {
			switch hidden := err == nil && file != abs && (strings.HasPrefix(d.Name(), ".") || d.Name() == "node_modules"); {
			case hidden && d.IsDir():
				return fs.SkipDir
			case err != nil || hidden || !d.Type().IsRegular():
				return err
			}
			name := strings.TrimPrefix(file, filepath.Dir(abs)+string(os.PathSeparator))
			return add(file, path.Join(under, filepath.ToSlash(name)))
		})
		if err := errors.Join(err, flush()); err != nil {
			return err
		}
	}
	a.err.printf("Stored %s; %d unchanged or empty.\n", view.Count(int64(added), "document"), same)
	return nil
}
