package wasm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/guest"
)

// files are the part of the host that a job can reach.
type files struct {
	view    guest.View
	dir     string
	scratch string
	largest int64 // the most that one read holds in this process
}

func openFiles(job sandbox.Job) (f files, err error) {
	if job.Dir == "" {
		if f.scratch, err = os.MkdirTemp("", "agentos-wasm-"); err != nil {
			return f, err
		}
		job.Dir = f.scratch
	}
	if f.view, err = guest.ViewOf(job); err != nil {
		f.close()
	}
	dir, _ := f.view.Dir()
	f.dir, f.largest = dir.Real, min(cmp.Or(job.Memory, sandbox.DefaultMemory), maxMemory)
	return f, err
}

func (f files) close() { _ = os.RemoveAll(f.scratch) }

func (f files) functions() map[string]function {
	return map[string]function{
		"readFile": f.confine(guest.Read, func(root *os.Root, name, _ string) ([]byte, error) {
			if info, err := root.Stat(name); err == nil && info.Size() > f.largest {
				return nil, fmt.Errorf("%s does not fit in memory", name)
			}
			return root.ReadFile(name)
		}),
		"writeFile": f.confine(guest.Write, func(root *os.Root, name, text string) ([]byte, error) {
			if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
				return nil, err
			}
			return nil, root.WriteFile(name, []byte(text), 0o644)
		}),
		"listDir": f.confine(guest.Read, func(root *os.Root, name, _ string) ([]byte, error) {
			entries, err := fs.ReadDir(root.FS(), filepath.ToSlash(name))
			if err != nil {
				return nil, err
			}
			var names []string
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return json.Marshal(names)
		}),
	}
}

// confine judges a path by where it leads, and then uses it through a root, which
// holds even if a link changes in between.
func (f files) confine(need guest.Access, use func(root *os.Root, name, text string) ([]byte, error)) function {
	return func(path, text string) (string, error) {
		full := path
		if !filepath.IsAbs(path) {
			full = filepath.Join(f.dir, path)
		}
		rule, name := f.view.Rule(resolve(full))
		if rule.Access < need {
			return "", fmt.Errorf("%s is outside the sandbox", path)
		}
		root, err := os.OpenRoot(rule.Real)
		if err != nil {
			return "", err
		}
		defer root.Close()
		// Opening a named pipe would block past any deadline.
		if info, err := root.Stat(name); err == nil && !info.IsDir() && !info.Mode().IsRegular() {
			return "", errors.New(path + " is not a regular file")
		}
		result, err := use(root, name, text)
		return string(result), err
	}
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
