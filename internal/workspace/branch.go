package workspace

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos/journal"
)

// trailer names the task that a commit came from.
const trailer = "AgentOS-Task"

// CheckBranch reports why [Workspace.Branch] could not commit to a branch.
func (w Workspace) CheckBranch(ctx context.Context, branch string) error {
	g, ref := git{dir: w.Dir}, "refs/heads/"+branch
	if _, err := g.run(ctx, "rev-parse", "--show-toplevel"); err != nil {
		return fmt.Errorf("committing to a branch needs git, and a repository at %s: %w", w.Dir, err)
	}
	if name, err := g.run(ctx, "check-ref-format", "--branch", branch); err != nil || name != branch {
		return fmt.Errorf("%q is not a valid name for a branch", branch)
	}
	if _, err := g.run(ctx, "symbolic-ref", "-q", ref); err == nil {
		return fmt.Errorf("branch %s stands for another: name that one", branch)
	}
	trees, err := g.run(ctx, "worktree", "list", "--porcelain")
	if slices.Contains(strings.Split(trees, "\n"), "branch "+ref) {
		return fmt.Errorf("branch %s is checked out: name another, or let the changes land in the working tree", branch)
	}
	refs, refsErr := g.run(ctx, "for-each-ref", "--format=%(refname)", "refs/heads")
	for other := range strings.SplitSeq(refs, "\n") {
		if strings.HasPrefix(other, ref+"/") || strings.HasPrefix(ref, other+"/") {
			return fmt.Errorf("branch %s cannot exist beside %s: name another", branch, other)
		}
	}
	return errors.Join(err, refsErr)
}

// Branch commits edits to a branch, which starts at HEAD if it is new, and returns the commit: the
// same one whenever it is called with the same id, or none if the branch would not change. It runs no
// hook, and leaves the working tree, the index and HEAD alone. Uncommitted changes that the edits
// were made on are left out, or else it returns a [*Conflict].
func (w Workspace) Branch(ctx context.Context, branch, id, message string, edits []journal.Edit, blobs Blobs) (commit string, err error) {
	s, err := w.site()
	if err != nil {
		return "", err
	}
	if err := s.check(edits); err != nil {
		return "", err
	}
	err = s.locked(ctx, "land", func() error {
		g, ref := git{dir: s.Dir}, "refs/heads/"+branch
		common, err := g.run(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
		if err != nil {
			return cmp.Or(w.CheckBranch(ctx, branch), err)
		}
		repo, err := os.OpenRoot(common)
		if err != nil {
			return err
		}
		defer repo.Close()
		// git syncs the files that it writes, but not the folders that it renames them into.
		syncRef := func() error { return syncAbove(repo, ref, "reftable/tables.list") }
		if err := g.finishUpdate(ctx, repo, ref, id); err != nil {
			return err
		}
		tip, _ := g.run(ctx, "rev-parse", "-q", "--verify", ref+"^{commit}") // it fails for a new branch
		parent := tip
		if tip == "" {
			parent, _ = g.run(ctx, "rev-parse", "-q", "--verify", "HEAD^{commit}") // and in a new repository
		} else if commit, err = g.find(ctx, tip, id); err != nil || commit != "" {
			return cmp.Or(err, syncRef())
		}
		if err := w.CheckBranch(ctx, branch); err != nil {
			return err
		}
		scratch := filepath.Join(s.store, "branch")
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		g.env = []string{"GIT_INDEX_FILE=" + filepath.Join(scratch, "index")}
		tree, err := g.writeTree(ctx, parent, edits, blobs)
		if err != nil || tree == "" {
			return err
		}
		if commit, err = g.commit(ctx, tree, parent, strings.TrimSpace(message), id); err != nil {
			return err
		}
		if err := g.syncObjects(ctx, repo, commit); err != nil {
			return err
		}
		_, err = g.run(ctx, "-c", "core.fsync=all", "update-ref", ref, commit, tip)
		return cmp.Or(err, syncRef())
	})
	if err != nil {
		return "", err
	}
	return commit, nil
}

// finishUpdate takes the last step of a task's update to a ref, if a crash has left its commit in git's lock.
func (g git) finishUpdate(ctx context.Context, repo *os.Root, ref, id string) error {
	text, _ := repo.ReadFile(ref + ".lock") // there is usually none
	held := strings.TrimSpace(string(text))
	if _, err := hex.DecodeString(held); err != nil || held == "" {
		return nil //nolint:nilerr // git will say whose way the lock is in
	}
	if own, _ := g.find(ctx, held, id); own != held { // it fails for what is no commit
		return nil
	}
	lock, err := repo.OpenFile(ref+".lock", os.O_WRONLY, 0)
	if err == nil {
		err = errors.Join(lock.Sync(), lock.Close(), repo.Rename(ref+".lock", ref))
	}
	if errors.Is(err, fs.ErrNotExist) { // git outlived the crash, and has finished
		return nil
	}
	return err
}

// syncObjects makes the names of a commit's new objects durable.
func (g git) syncObjects(ctx context.Context, repo *os.Root, commit string) error {
	out, err := g.run(ctx, "rev-list", "--objects", "--no-object-names", commit+"^!", "--")
	var names []string
	for object := range strings.FieldsSeq(out) {
		names = append(names, path.Join("objects", object[:2], object[2:]))
	}
	return cmp.Or(err, syncAbove(repo, names...))
}

// find returns the commit that a task has made already, if any.
func (g git) find(ctx context.Context, tip, id string) (string, error) {
	out, err := g.run(ctx, "log", "--no-show-signature", "-F", "--grep="+trailer+": "+id, "--format=%H %(trailers:key="+trailer+",valueonly)", tip, "--")
	for line := range strings.SplitSeq(out, "\n") {
		if commit, task, _ := strings.Cut(line, " "); task == id && task != "" {
			return commit, nil
		}
	}
	return "", err
}

func (g git) commit(ctx context.Context, tree, parent, message, id string) (string, error) {
	if _, err := g.run(ctx, "-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"); err != nil {
		for _, role := range []string{"AUTHOR", "COMMITTER"} {
			g.env = append(g.env, "GIT_"+role+"_NAME=AgentOS", "GIT_"+role+"_EMAIL=agentos@localhost")
		}
	}
	if message == "" {
		message = "Apply the changes of task " + id
	}
	args := []string{"-c", "core.fsync=all", "commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	out, err := g.pipe(ctx, fmt.Appendf(nil, "%s\n\n%s: %s\n", strings.ReplaceAll(message, "\x00", ""), trailer, id), args...)
	return strings.TrimSpace(string(out)), err
}

// writeTree returns the parent's tree with edits merged in, or nothing if that is no different.
func (g git) writeTree(ctx context.Context, parent string, edits []journal.Edit, blobs Blobs) (string, error) {
	if parent == "" {
		parent = "--empty"
	}
	prefix, err := g.run(ctx, "rev-parse", "--show-prefix")
	if err == nil {
		_, err = g.run(ctx, "read-tree", parent)
	}
	if err != nil {
		return "", err
	}
	listing, err := g.run(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return "", err
	}
	committed := map[string]string{} // the mode and object of each path
	for _, line := range splitZero(listing) {
		object, name, _ := strings.Cut(line, " 0\t")
		committed[name] = object
	}
	var updates []byte
	var conflicts, added []string
	for _, e := range edits {
		was := committed[e.Path]
		object, clean, err := g.merge(ctx, e, was, blobs)
		switch {
		case err != nil:
			return "", fmt.Errorf("commit %s: %w", e.Path, err)
		case !clean:
			conflicts = append(conflicts, e.Path)
		case object == was:
		case object == "":
			delete(committed, e.Path)
			_, id, _ := strings.Cut(was, " ")
			updates = fmt.Appendf(updates, "0 %s\t%s%s\x00", id, prefix, e.Path)
		default:
			added = append(added, e.Path)
			updates = fmt.Appendf(updates, "%s\t%s%s\x00", object, prefix, e.Path)
		}
	}
	// git would silently drop a file, or a submodule, that stands in the way of a new one.
	folders := map[string]bool{}
	for name := range committed {
		for dir := range parents(name) {
			folders[dir] = true
		}
	}
	for _, name := range added {
		if folders[name] || slices.ContainsFunc(slices.Collect(parents(name)), func(dir string) bool { return committed[dir] != "" }) {
			conflicts = append(conflicts, name)
		}
	}
	if len(conflicts) > 0 {
		return "", &Conflict{conflicts}
	}
	if len(updates) == 0 {
		return "", nil
	}
	if _, err := g.pipe(ctx, updates, "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return g.run(ctx, "-c", "core.fsync=all", "write-tree")
}

// merge applies an edit to a committed object. It compares files as git stores them,
// which may not be as they are checked out: with other line endings, for one.
func (g git) merge(ctx context.Context, e journal.Edit, committed string, blobs Blobs) (object string, clean bool, err error) {
	var objects [2]string
	for i, v := range []journal.Version{e.Old, e.New} {
		f, err := blobs.file(v)
		if err == nil {
			objects[i], err = g.store(ctx, f, "--path="+e.Path)
		}
		if err != nil {
			return "", false, err
		}
	}
	if committed == objects[0] || committed == objects[1] {
		return objects[1], true, nil
	}
	var files [3]file
	for i, object := range []string{objects[0], objects[1], committed} {
		bits, id, _ := strings.Cut(object, " ")
		for mode, its := range gitModes {
			if its == bits {
				data, err := g.pipe(ctx, nil, "cat-file", "blob", id)
				if err != nil {
					return "", false, err
				}
				files[i] = newFile(data, mode)
			}
		}
		if object != "" && files[i].Version == absent { // a submodule
			return "", false, nil
		}
	}
	merged, clean := merge(files[0], files[1], files[2])
	if clean {
		object, err = g.store(ctx, merged, "--no-filters")
	}
	return object, clean, err
}

// store writes a file to the repository, and returns its mode and object.
func (g git) store(ctx context.Context, f file, filters string) (string, error) {
	if f.Version == absent {
		return "", nil
	}
	if f.Mode == journal.Link {
		filters = "--no-filters"
	}
	id, err := g.pipe(ctx, f.data, "-c", "core.fsync=all", "hash-object", "-w", "--stdin", filters)
	return gitModes[f.Mode] + " " + strings.TrimSpace(string(id)), err
}
