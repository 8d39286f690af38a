package skills

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agentos/agentos/internal/ignore"
	"github.com/agentos/agentos/internal/yamlfile"
)

var errSecret = errors.New("off limits, since it may hold secrets")

// confine returns where a path leads, if that is inside the folder top and is no secret.
func confine(top, name string) (string, error) {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return "", err
	}
	if name, err = filepath.EvalSymlinks(name); err != nil {
		return "", err
	}
	local, _ := filepath.Rel(top, name)
	if !filepath.IsLocal(local) {
		return "", errors.New("a link leads out of the folder or repository that holds it: copy the target in")
	}
	if slices.ContainsFunc(strings.Split(local, string(filepath.Separator)), ignore.Secret) {
		return "", errSecret
	}
	info, err := os.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", errors.New("not a regular file")
	}
	// A .env may itself be a link, hard or soft, to a file of any name.
	for _, dir := range slices.Compact([]string{top, filepath.Dir(name)}) {
		entries, _ := os.ReadDir(dir) // what cannot be listed shows no secret
		for _, e := range entries {
			if ignore.Secret(e.Name()) {
				if secret, err := os.Stat(filepath.Join(dir, e.Name())); err == nil && os.SameFile(secret, info) {
					return "", errSecret
				}
			}
		}
	}
	return name, nil
}

// readWithin returns the text of a file that [confine] accepts.
func readWithin(top, name string) (string, error) {
	resolved, err := confine(top, name)
	if err != nil {
		return "", fmt.Errorf("%s:1: %w", name, err)
	}
	return yamlfile.ReadText(resolved)
}

// named returns the path of dir's file with this name in any letter case, or "".
// Capitals sort first, so the usual spelling wins.
func named(dir, name string) string {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return ""
	}
	entries, _ := os.ReadDir(dir) // what cannot be listed holds nothing for us
	for _, e := range entries {
		if strings.EqualFold(e.Name(), name) && !e.IsDir() {
			return filepath.Join(dir, e.Name())
		}
	}
	return ""
}

// descent lists the folders from the top of the file system down to the absolute path dir.
func descent(dir string) []string {
	if above := filepath.Dir(dir); above != dir {
		return append(descent(above), dir)
	}
	return []string{dir}
}

// repository returns the root of the innermost repository that holds dir, or "".
// One that is reached by a link out of another does not count.
func repository(dir string) (root string) {
	for _, step := range descent(dir) {
		if _, err := os.Lstat(filepath.Join(step, ".git")); err != nil {
			continue
		}
		if _, err := confine(root, step); root == "" || err == nil {
			root = step
		}
	}
	return root
}
