package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/agentos/agentos/journal"
)

// pour copies a file's content, or a link's target, and returns its hash as
// [journal.NewBlob] would. It never waits on a FIFO, or reads a growing file for ever.
func pour(to io.Writer, dir *os.Root, name string, mode journal.Mode) (string, error) {
	var from io.Reader
	if mode == journal.Link {
		target, err := dir.Readlink(name)
		if err != nil {
			return "", err
		}
		from = strings.NewReader(target)
	} else {
		f, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return "", err
		}
		defer f.Close()
		info, err := f.Stat()
		if err != nil || !info.Mode().IsRegular() {
			return "", errors.Join(err, fmt.Errorf("%s was replaced while it was being read", name))
		}
		from = io.LimitReader(f, info.Size())
	}
	sum := sha256.New()
	_, err := io.Copy(io.MultiWriter(sum, to), from)
	return hex.EncodeToString(sum.Sum(nil)[:16]), err
}

// parents yields the folders above a path, outermost first.
func parents(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(name) {
			if name[i] == '/' && !yield(name[:i]) {
				return
			}
		}
	}
}

// obstacle returns the file or link that stands where a path needs a folder, if any.
func obstacle(root *os.Root, name string) string {
	for dir := range parents(name) {
		if info, err := root.Lstat(dir); err != nil {
			break
		} else if !info.IsDir() {
			return dir
		}
	}
	return ""
}

// prune removes the empty folders above a path.
func prune(root *os.Root, name string) {
	if obstacle(root, name) != "" {
		return
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if err := root.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return
		}
	}
}

// erase removes a file or a tree, even one whose folders are unreadable or read-only.
func erase(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	if info, err := root.Lstat(name); err == nil && info.IsDir() {
		_ = root.Chmod(name, 0o700) // RemoveAll reports what still stands in the way
		if f, err := root.Open(name); err == nil {
			children, _ := f.Readdirnames(-1)
			f.Close()
			for _, child := range children {
				_ = erase(root, name+"/"+child)
			}
		}
	}
	return root.RemoveAll(name)
}

func permOf(mode journal.Mode) fs.FileMode {
	if mode == journal.Regular {
		return 0o644
	}
	return 0o755
}
