package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ours are the embedded files that were written for this project. Any other needs a licence file beside it.
var ours = []string{
	"config/agentos.schema.json", "internal/eval/case.schema.json",
	"internal/cli/starter.yaml", "internal/cli/demo/*", "internal/cli/demo/*/*",
	"internal/server/console/pages/*.html", "internal/server/console/assets/console.*", "internal/server/console/assets/signin.js",
	"journal/*/migrations/*.sql", "knowledge/*/migrations/*.sql", "knowledge/postgres/schema.sql", "knowledge/redis/write.lua",
	"sandbox/microvm/init.sh", "sandbox/wasm/prelude.js",
}

// statements are the files, from its module's root, that give the terms of what a package took from elsewhere.
var statements = map[string]string{
	"time/tzdata":                           "lib/time/README",
	"github.com/ncruces/go-sqlite3-wasm/v6": "README.md",
}

var legal = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)(-[\w-]+)?(\.txt|\.md)?$`)

const preface = `Third-party notices

The agentos binary holds the software and data below, unchanged, each under its own terms.
The source of a module is at the address in its name, and "go mod download NAME@VERSION" fetches it.
`

// A pkg is a package as `go list` describes it.
type pkg struct {
	ImportPath, Dir, Root string
	EmbedFiles            []string
	Module                struct {
		Path, Version string
		Main          bool
	}
}

// linked returns the packages in the binary of a checkout.
func linked(checkout, target string) (packages []pkg, _ error) {
	list, err := run(settings(target), "go", "list", "-C", checkout, "-buildvcs=false", "-deps", "-json=ImportPath,Dir,Root,EmbedFiles,Module", program)
	if err != nil {
		return nil, err
	}
	for in := jsontext.NewDecoder(strings.NewReader(list)); ; {
		var p pkg
		if err := json.UnmarshalDecode(in, &p); errors.Is(err, io.EOF) {
			return packages, nil
		} else if err != nil {
			return nil, err
		}
		packages = append(packages, p)
	}
}

// notices returns the licence files of all that others wrote. It fails if anything has none.
func notices(packages []pkg) ([]byte, error) {
	sources := map[string]string{} // paths, by heading
	for _, p := range packages {
		parts := []part{p.part()}
		if p.Module.Main {
			parts = p.borrowed()
		}
		for _, part := range parts {
			paths, err := part.licences()
			if err != nil {
				return nil, err
			}
			if statement, ok := statements[p.ImportPath]; ok {
				paths = append(paths, filepath.Join(part.root, statement))
			}
			for _, source := range paths {
				sources[part.name+": "+below(part.root, source)] = source
			}
		}
	}
	text := []byte(preface)
	for _, heading := range slices.Sorted(maps.Keys(sources)) {
		terms, err := os.ReadFile(sources[heading])
		if err != nil {
			return nil, err
		}
		text = fmt.Appendf(text, "\n%s\n%s\n\n%s\n", strings.Repeat("=", 80), heading, bytes.TrimRight(terms, "\r\n"))
	}
	return text, nil
}

// A part is someone else's work in dir, whose terms are there or in a folder above it, as far as root.
type part struct{ name, dir, root string }

func (p pkg) part() part {
	if p.Module.Path == "" { // for what Go vendors, Root may be that of a module which has the same package
		return part{"Go", p.Dir, strings.TrimSuffix(p.Dir, filepath.FromSlash("/src/"+p.ImportPath))}
	}
	return part{p.Module.Path + "@" + p.Module.Version, p.Dir, p.Root}
}

// borrowed returns the files that one of our packages embeds, and that are not [ours].
func (p pkg) borrowed() (parts []part) {
	for _, embedded := range p.EmbedFiles {
		source := filepath.Join(p.Dir, embedded)
		name := below(p.Root, source)
		if !slices.ContainsFunc(ours, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			parts = append(parts, part{name, filepath.Dir(source), filepath.Dir(source)})
		}
	}
	return parts
}

func (p part) licences() (paths []string, _ error) {
	for dir := p.dir; len(dir) >= len(p.root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			if !e.IsDir() && legal.MatchString(e.Name()) {
				paths = append(paths, filepath.Join(dir, e.Name()))
			}
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s has no licence file in %s: put its own there, or if this project wrote it, list it in internal/release/notices.go", p.name, p.root)
	}
	return paths, nil
}

func below(root, name string) string {
	return filepath.ToSlash(strings.TrimPrefix(name, root+string(filepath.Separator)))
}
