package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

func (s *Stage) gitLink() string { return "gitdir: " + filepath.Join(s.slot, gitFolder) + "\n" }

func (s *Stage) mirrored() bool {
	_, err := os.Stat(filepath.Join(s.slot, gitFolder, "HEAD"))
	return s.repo.top == "" || err == nil
}

// mirror gives the stage a git folder of its own, with the repository's history and index,
// and none of its hooks, remotes or credentials. It lies outside the stage, where a sandbox
// can only read it; the .git file that points to it is put back at every snapshot.
func (s *Stage) mirror(ctx context.Context, listTracked func() (trackedFiles, error)) error {
	r, dir := s.repo, filepath.Join(s.slot, gitFolder)
	if err := errors.Join(os.RemoveAll(filepath.Join(dir, "HEAD")), os.RemoveAll(dir)); err != nil || r.top == "" {
		return err
	}
	tracked, err := listTracked()
	if err != nil {
		return err
	}
	g := git{dir: r.top}
	refs, err := g.pipe(ctx, nil, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
	if err != nil {
		return err
	}
	head, err := g.run(ctx, "symbolic-ref", "-q", "HEAD")
	if head = "ref: " + head; err != nil {
		if head, err = g.run(ctx, "rev-parse", "HEAD"); err != nil {
			return err
		}
	}
	var errs []error
	write := func(name string, data []byte) {
		name = filepath.Join(dir, name)
		errs = append(errs, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644))
	}
	clone := func(from, name string) {
		if data, err := os.ReadFile(filepath.Join(from, name)); err == nil {
			write(name, data)
		}
	}
	config := []byte("[core]\nrepositoryformatversion = 1\n")
	for name, value := range r.config {
		section, name, _ := strings.Cut(name, ".")
		config = fmt.Appendf(config, "[%s]\n%s = %q\n", section, name, value)
	}
	var exclude []byte
	for _, name := range r.excludes {
		data, _ := os.ReadFile(name)
		exclude = append(append(exclude, data...), '\n')
	}
	for _, glob := range s.site.Share {
		exclude = fmt.Appendf(exclude, "/%s%s\n", r.prefix, glob)
	}
	write("config", config)
	write("info/exclude", exclude)
	write("packed-refs", refs)
	write("objects/info/alternates", []byte(r.objects[0]+"\n"))
	errs = append(errs, os.Mkdir(filepath.Join(dir, "refs"), 0o755))
	clone(r.commonDir, "shallow")
	parts, _ := fs.Glob(os.DirFS(r.gitDir), "sharedindex.*")
	for _, name := range append(parts, "index") {
		clone(r.gitDir, name)
	}
	if r.prefix != "" {
		write(filepath.Join("..", s.top(), ".git"), []byte(s.gitLink()))
	}
	// Tracked files that are kept out of the stage must not look deleted.
	var omitted []byte
	for _, name := range tracked {
		inner, inside := strings.CutPrefix(name, r.prefix)
		if !inside || strings.Contains(name, ".env") && s.site.reserved(inner) {
			omitted = append(append(omitted, name...), 0)
		}
	}
	if len(omitted) > 0 {
		g.env = []string{"GIT_INDEX_FILE=" + filepath.Join(dir, "index")}
		_, _ = g.pipe(ctx, omitted, "update-index", "--skip-worktree", "-z", "--stdin") // it fails in mid-merge, and then they do
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "HEAD"), []byte(head+"\n"), 0o644)
}
