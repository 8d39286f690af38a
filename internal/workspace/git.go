package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/internal/process"
)

// git runs git in the person's repository, and never in a stage.
type git struct {
	dir string
	env []string
}

func (g git) pipe(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	options := []string{"--literal-pathspecs", "-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false"}
	cmd := exec.CommandContext(ctx, "git", append(options, args...)...)
	cmd.Dir, cmd.Stdin = g.dir, bytes.NewReader(input)
	cmd.Env = append(process.Environ(nil), g.env...)
	for _, name := range []string{"XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// run returns git's output without its last newline.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	out, err := g.pipe(ctx, nil, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// A repository is what git says of a workspace. The zero repository is none.
type repository struct {
	top, gitDir, commonDir string
	// prefix leads from top to the workspace. It is empty, or ends in a slash.
	prefix string
	// objects are its object folder, and those that it borrows from.
	objects []string
	// config holds the settings that decide what counts as a change, and run nothing.
	config map[string]string
	// excludes are the files of rules that are not in the tree.
	excludes []string
	// rules are those from outside the workspace.
	rules ignore.Rules
}

const harmlessConfig = `^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode|excludesfile)|extensions\.objectformat)$`

// findRepository finds none if git is missing or will not read it, or if it ignores the whole workspace.
func findRepository(ctx context.Context, dir string) (*repository, error) {
	g := git{dir: dir}
	out, err := g.run(ctx, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir", "--show-prefix")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 4 {
		return &repository{}, ctx.Err()
	}
	r := &repository{top: lines[0], gitDir: lines[1], commonDir: lines[2], prefix: lines[3], config: map[string]string{}}
	out, _ = g.run(ctx, "config", "--type=path", "--get-regexp", harmlessConfig) // it fails if none is set
	for line := range strings.Lines(out) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		r.config[name] = value
	}
	global := r.config["core.excludesfile"]
	delete(r.config, "core.excludesfile")
	if xdg := os.Getenv("XDG_CONFIG_HOME"); global == "" && xdg != "" {
		global = filepath.Join(xdg, "git", "ignore")
	} else if home, _ := os.UserHomeDir(); global == "" {
		global = filepath.Join(home, ".config", "git", "ignore")
	}
	r.excludes = []string{global, filepath.Join(r.commonDir, "info", "exclude")}
	for _, name := range r.excludes {
		r.addRules(name, ".")
	}
	for inner := range parents(r.prefix) {
		r.addRules(filepath.Join(r.top, path.Dir(inner), ignore.File), path.Dir(inner))
		if r.rules.Ignore(inner, true) {
			if tracked, err := g.run(ctx, "ls-files"); tracked == "" {
				return &repository{}, err
			}
		}
	}
	r.objects = []string{filepath.Join(r.commonDir, "objects")}
	borrowed, _ := os.ReadFile(filepath.Join(r.objects[0], "info", "alternates"))
	for line := range strings.Lines(string(borrowed)) {
		if line = strings.TrimSpace(line); filepath.IsAbs(line) {
			r.objects = append(r.objects, line)
		}
	}
	return r, nil
}

func (r *repository) addRules(name, base string) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil {
		return
	}
	if dir, err := os.OpenRoot(filepath.Dir(name)); err == nil {
		defer dir.Close()
		r.rules = r.rules.With(dir, filepath.Base(name), base)
	}
}

// trackedFiles are paths from the top of a repository, sorted.
type trackedFiles []string

func (r *repository) tracked(ctx context.Context) (trackedFiles, error) {
	if r.top == "" {
		return nil, nil
	}
	out, err := git{dir: r.top}.run(ctx, "ls-files", "-z")
	return splitZero(out), err
}

func splitZero(out string) []string {
	parts := strings.Split(out, "\x00")
	return parts[:len(parts)-1]
}

// has reports whether a file is tracked, or a folder holds one that is.
func (t trackedFiles) has(name string) bool {
	_, found := slices.BinarySearch(t, name)
	i, _ := slices.BinarySearch(t, name+"/")
	return found || i < len(t) && strings.HasPrefix(t[i], name+"/")
}
