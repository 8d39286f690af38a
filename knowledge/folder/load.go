package folder

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

const (
	// maxFile leaves room for front matter, with every character escaped.
	maxFile = 6 * knowledge.MaxText
	// tick is the coarsest step of a file's time. Within it, a second change may leave no sign.
	tick = 2 * time.Second
)

// A record is what a commit keeps beside a file.
type record struct {
	Sum     string   `json:"sum"`  // of the file as it was written
	Salt    string   `json:"salt"` // so that equal files written within a tick differ in version
	Vectors [][]byte `json:"vectors"`
}

// loaded describes a file as it was when the table took it in.
type loaded struct {
	info    fs.FileInfo
	stamp   string
	settled bool // any change since then shows in its time
}

func sum(data []byte) string       { return fmt.Sprintf("%x", sha256.Sum256(data)) }
func keyed(dir, key string) string { return dir + "/" + sum([]byte(key)) }

// scan brings the table up to date with every file. One that cannot be an entry is passed over.
func (s *Store) scan() error {
	found := map[string]bool{}
	err := fs.WalkDir(s.root.FS(), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		if path, ok := strings.CutSuffix(name, suffix); err == nil && ok && d.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = d.Info(); err == nil {
				err = s.load(path, info)
			}
			found[path] = err == nil
		}
		if name != "." && (errors.Is(err, knowledge.ErrInvalid) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) {
			return nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("read knowledge in %s: %w", s.root.Name(), err)
	}
	for path := range s.loaded {
		if !found[path] {
			s.forget(path)
		}
	}
	return nil
}

func (s *Store) forget(path string) {
	delete(s.loaded, path)
	s.table.Delete(path)
}

// refresh brings the table up to date with one file. If something that is no
// entry stands in its place, the error is a [knowledge.ErrInvalid].
func (s *Store) refresh(path string) error {
	if err := knowledge.CheckPath(path); err != nil {
		return err
	}
	info, err := s.locate(path + suffix)
	if err == nil {
		err = s.load(path, info)
	}
	if err != nil {
		s.forget(path)
	}
	return unlessMissing(err)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// locate finds a file as scan would: through real folders, by its exact name.
func (s *Store) locate(file string) (info fs.FileInfo, err error) {
	for _, name := range append(search.Prefixes(file)[1:], file) {
		name, isDir := strings.CutSuffix(name, "/")
		if info, err = s.root.Lstat(name); err != nil {
			return nil, err
		}
		fits := isDir && info.IsDir() || !isDir && info.Mode().IsRegular()
		if fits && s.foldsCase {
			siblings, err := fs.ReadDir(s.root.FS(), path.Dir(name))
			if err != nil {
				return nil, err
			}
			fits = slices.ContainsFunc(siblings, func(d fs.DirEntry) bool { return d.Name() == path.Base(name) })
		}
		if !fits {
			return nil, fmt.Errorf("%w path: %s is taken by a link, another type of file or a name in another case; choose another", knowledge.ErrInvalid, name)
		}
	}
	return info, nil
}

// contents returns a file, and a stamp that differs whenever it has been saved.
func (s *Store) contents(name string) (data []byte, stamp string, err error) {
	file, err := s.root.Open(name)
	if err != nil {
		return nil, "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, "", err
	}
	if info.Size() > maxFile {
		return nil, "", fmt.Errorf("%w entry: %s is too large; divide it", knowledge.ErrInvalid, name)
	}
	data, err = io.ReadAll(io.LimitReader(file, maxFile))
	return data, fmt.Sprint(sum(data), info.ModTime().UnixNano()), err
}

func (s *Store) load(path string, info fs.FileInfo) error {
	if old := s.loaded[path]; old.settled && os.SameFile(old.info, info) && old.info.ModTime().Equal(info.ModTime()) && old.info.Size() == info.Size() {
		return nil
	}
	settled := time.Since(info.ModTime()) > tick
	data, stamp, err := s.contents(path + suffix)
	if err != nil {
		return err
	}
	var r record
	if kept, err := s.root.ReadFile(keyed(recordsDir, path)); unlessMissing(err) != nil {
		return err
	} else if json.Unmarshal(kept, &r) != nil {
		r = record{} // the file alone is the entry
	}
	// Every process derives the same version, and 48 bits of it survive any JSON reader.
	hash := sha256.Sum256([]byte(stamp + r.Salt))
	version := int64(binary.BigEndian.Uint64(hash[:])>>16) + 1
	if known, _ := s.table.Version(path); known != version {
		e, err := decode(path, data, info.ModTime().UTC())
		if err != nil {
			return err
		}
		if r.Sum != "" && r.Sum != sum(data) { // a person has edited it
			e.Updated, r.Vectors = info.ModTime().UTC(), nil
		}
		var vectors [][]float32
		for _, vector := range r.Vectors {
			vectors = append(vectors, search.DecodeVector(vector))
		}
		e.Version = version
		s.table.Put(e, vectors)
	}
	s.loaded[path] = loaded{info, stamp, settled}
	return nil
}
