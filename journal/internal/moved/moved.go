// Package moved marks a state folder whose journal has gone to a database. If both copies
// could be driven, each might make the same critical call.
package moved

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/disk"
)

// File is the name of the mark in the folder.
const File = "migrated.json"

// A Mark is written before the database commits, and again once that is known to be Done.
type Mark struct {
	// ID is also in the database, if it has committed.
	ID string `json:"id"`
	// To names the database, with no password.
	To   string `json:"to"`
	Done bool   `json:"done"`
}

// Read returns a folder's mark, or the zero Mark.
func Read(dir string) (m Mark, _ error) {
	name := filepath.Join(dir, File)
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	} else if err == nil && (json.Unmarshal(data, &m) != nil || m.ID == "") {
		err = fmt.Errorf("%s is damaged: delete it only if this folder's runs are in no database", name)
	}
	return m, err
}

// Write returns once the mark is on disk.
func (m Mark) Write(dir string) error {
	err := disk.WriteWhole(filepath.Join(dir, File), func(w io.Writer) error { return json.MarshalWrite(w, m) })
	return cmp.Or(err, disk.SyncFolder(dir))
}

// Check fails if a folder has a mark, and says what to do.
func Check(dir string) error {
	m, err := Read(dir)
	if err != nil || m.ID == "" {
		return err
	} else if !m.Done {
		return fmt.Errorf("its migration to the PostgreSQL at %s has not finished: run `agentos migrate` again with that database. "+
			"To give it up, make sure that the database has no runs, and delete %s", m.To, filepath.Join(dir, File))
	}
	return fmt.Errorf("its runs have moved to the PostgreSQL at %s: set AGENTOS_DATABASE to that. To go back to them as they were before the move, "+
		"stop every node for good and delete %s; critical calls made since then may be made again", m.To, filepath.Join(dir, File))
}
