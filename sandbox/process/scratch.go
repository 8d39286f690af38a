package process

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
)

// withScratch calls run with the job's command, which has a scratch folder until it returns.
func withScratch(job sandbox.Job, run func(process.Command) error) (int, error) {
	c, err := command(job)
	if err != nil {
		return 0, err
	}
	if c.Scratch, err = os.MkdirTemp("", "agentos-"); err != nil {
		return 0, fmt.Errorf("make scratch space: %w", err)
	}
	defer remove(c.Scratch)
	if c.Scratch, err = filepath.Abs(c.Scratch); err != nil {
		return 0, err
	}
	c.Dir = cmp.Or(c.Dir, c.Scratch)
	return status(run(c))
}

// remove also removes folders that a job has made read-only.
func remove(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
