package process

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// find returns the absolute path of the program, or says why it cannot run in dir.
func find(args []string, dir string) (string, error) {
	if len(args) == 0 || args[0] == "" {
		return "", errors.New("no program is named")
	}
	name := args[0]
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("cannot run %s: there is no folder %s", name, dir)
	}
	path := name
	if filepath.Base(name) != name {
		path = within(dir, name)
	}
	path, err = exec.LookPath(path)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		if _, err := os.Stat(within(dir, name)); err == nil {
			return "", fmt.Errorf("%s is not found in PATH: for the one in %s, write ./%[1]s", name, dir)
		}
		return "", fmt.Errorf("%s is not found in PATH", name)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("%s is not found: there is no file %s", name, within(dir, name))
	case errors.Is(err, fs.ErrPermission):
		return "", fmt.Errorf("%s is not executable: run chmod +x on it", name)
	case err != nil:
		return "", fmt.Errorf("cannot run %s: %w", name, errors.Unwrap(err))
	}
	if err := checkScript(path, dir); err != nil {
		return "", fmt.Errorf("%s %w", name, err)
	}
	return path, nil
}

// checkScript finds the faults of a #! line, which the OS would report as if the
// script itself were missing.
func checkScript(path, dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("is not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil // a binary can be executable and yet unreadable
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := f.Read(head)
	line, _, _ := bytes.Cut(head[:n], []byte("\n"))
	if bytes.HasPrefix(line, []byte("\uFEFF#!")) {
		return errors.New("has a byte order mark before its #! line: save it without one")
	}
	line, isScript := bytes.CutPrefix(line, []byte("#!"))
	words := bytes.Fields(line)
	if !isScript || len(words) == 0 {
		return nil
	}
	if bytes.HasSuffix(line, []byte("\r")) {
		return errors.New("has Windows (CRLF) line endings: save it with LF")
	}
	if _, err := exec.LookPath(within(dir, string(words[0]))); err != nil {
		return fmt.Errorf("needs the interpreter %s, which is missing or not executable", words[0])
	}
	return nil
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
