package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/unicode/norm"

	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/internal/search"
)

// A commit stages its files and then puts a plan in place. From that moment it
// has happened: whoever holds the lock carries out a plan before anything else.

// A step moves a staged file to a name, or removes what is there if From is empty.
type step struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Was is the stamp of the entry's file that it replaces, if there is one.
	Was string `json:"was"`
}

// Commit implements [knowledge.Store].
func (s *Store) Commit(ctx context.Context, id string, writes []knowledge.Write) error {
	if err := knowledge.Check(writes); err != nil {
		return err
	}
	if s.foldsCase {
		if err := checkCase(writes); err != nil {
			return err
		}
	}
	return s.locked(ctx, func() error {
		if _, err := s.root.Lstat(keyed(commitsDir, id)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		err := knowledge.CheckVersions(writes, func(path string) (int64, error) {
			if err := s.refresh(path); err != nil {
				return 0, err
			}
			return s.table.Version(path)
		})
		if err != nil {
			return err
		}
		return s.commit(id, writes)
	})
}

// checkCase refuses writes to names that differ only in case or in how an accent is encoded.
func checkCase(writes []knowledge.Write) error {
	spelling := map[string]string{}
	for _, w := range writes {
		for _, name := range append(search.Prefixes(w.Path), w.Path) {
			key := strings.ToLower(norm.NFC.String(name))
			if other, ok := spelling[key]; ok && other != name {
				return fmt.Errorf("%w path: %s and %s are one name on this file system; rename one", knowledge.ErrInvalid, other, name)
			}
			spelling[key] = name
		}
	}
	return nil
}

func (s *Store) commit(id string, writes []knowledge.Write) error {
	if id == "" && len(writes) == 0 {
		return nil
	}
	err := s.plan(id, writes)
	if err == nil {
		err = s.finish()
	}
	if err != nil {
		return fmt.Errorf("write knowledge in %s: %w", s.root.Name(), err)
	}
	return nil
}

func (s *Store) plan(id string, writes []knowledge.Write) error {
	err := errors.Join(s.root.RemoveAll(stagedDir), s.root.Mkdir(stagedDir, 0o700))
	var steps []step
	stage := func(to, was string, data []byte) {
		from := fmt.Sprint(stagedDir, "/", len(steps))
		steps = append(steps, step{from, to, was})
		if err == nil {
			err = errors.Join(s.root.MkdirAll(path.Dir(to), 0o700), s.write(from, data))
		}
	}
	for _, w := range writes {
		file, was, beside := w.Path+suffix, s.loaded[w.Path].stamp, keyed(recordsDir, w.Path)
		steps = append(steps, step{To: keyed(usedDir, w.Path)})
		if w.Delete {
			steps = append(steps, step{To: file, Was: was}, step{To: beside})
			continue
		}
		data := encode(w.Entry)
		r := record{Sum: sum(data), Salt: rand.Text()}
		for _, vector := range w.Vectors {
			r.Vectors = append(r.Vectors, search.EncodeVector(vector))
		}
		kept, err := json.Marshal(r)
		if err != nil {
			return err
		}
		stage(file, was, data)
		stage(beside, "", kept)
	}
	if id != "" {
		stage(keyed(commitsDir, id), "", nil)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(steps)
	if err != nil {
		return err
	}
	const draft = stagedDir + "/plan"
	if err := errors.Join(s.write(draft, data), s.syncDir(stagedDir)); err != nil {
		return err
	}
	if err := s.root.Rename(draft, planFile); err != nil {
		return err
	}
	return s.syncDir(private)
}

// finish carries out the plan, if there is one. It can be cut short and repeated.
func (s *Store) finish() error {
	data, err := s.root.ReadFile(planFile)
	if err != nil {
		return unlessMissing(err)
	}
	var steps []step
	if err := json.Unmarshal(data, &steps); err != nil {
		return fmt.Errorf("%s is damaged; delete it to go on without the rest of its commit: %w", planFile, err)
	}
	dirs := map[string]bool{}
	for _, step := range steps {
		if err := unlessMissing(s.take(step)); err != nil {
			return err
		}
		for _, prefix := range search.Prefixes(step.To) {
			dirs[path.Clean(prefix)] = true
		}
	}
	for dir := range dirs {
		if err := unlessMissing(s.syncDir(dir)); err != nil {
			return err
		}
	}
	if err := s.root.Remove(planFile); err != nil {
		return err
	}
	return s.syncDir(private)
}

func (s *Store) take(step step) error {
	if strings.HasSuffix(step.To, suffix) {
		// Either this step is done, or a person's change came after the commit and stands.
		if _, stamp, err := s.contents(step.To); unlessMissing(err) != nil && !errors.Is(err, knowledge.ErrInvalid) {
			return err
		} else if stamp != step.Was || errors.Is(err, knowledge.ErrInvalid) {
			return nil
		}
	}
	if step.From == "" {
		return s.root.Remove(step.To)
	}
	if err := s.root.MkdirAll(path.Dir(step.To), 0o700); err != nil {
		return err
	}
	return s.root.Rename(step.From, step.To)
}

func (s *Store) write(name string, data []byte) error {
	file, err := s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func (s *Store) syncDir(name string) error {
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := s.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
