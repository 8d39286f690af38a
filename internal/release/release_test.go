package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAllThatOthersWroteHasItsNotice(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs go list")
	}
	packages := must(linked("../..", "linux/amd64"))
	text, err := notices(packages)
	if err != nil {
		t.Fatal(err)
	}
	wanted := []string{
		"Go: LICENSE", "IANA Time Zone Database", "Go translation of SQLite", "Mozilla Public License", "internal/sync/singleflight/LICENSE",
		"sandbox/wasm/quickjs/quickjs.wasm: LICENSE", "Vercel", "Fabrice Bellard",
	}
	for _, p := range packages {
		if p.Module.Version != "" {
			wanted = append(wanted, p.Module.Path+"@"+p.Module.Version)
		}
		if bytes.Contains(text, []byte(p.Dir)) {
			t.Errorf("the notices name the builder's folder %s", p.Dir)
		}
	}
	for _, want := range wanted {
		if !bytes.Contains(text, []byte(want)) {
			t.Errorf("the notices lack %q", want)
		}
	}
}

func TestWhatHasNoLicenceStopsARelease(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "internal", "server", "console")
	if err := os.MkdirAll(filepath.Join(dir, "assets"), 0o700); err != nil {
		t.Fatal(err)
	}
	own, other := pkg{Dir: dir, Root: root, EmbedFiles: []string{"assets/console.js", "assets/chart.min.js"}}, pkg{Dir: dir, Root: root}
	own.Module.Main, other.Module.Path = true, "example.com/other"
	for _, c := range []struct {
		pkg
		name, licence string
	}{
		{other, "example.com/other", filepath.Join(root, "COPYING")},
		{own, "assets/chart.min.js", filepath.Join(dir, "assets", "LICENSE-chart")}, // the module's own does not cover it
	} {
		if _, err := notices([]pkg{c.pkg}); err == nil || !strings.Contains(err.Error(), c.name) {
			t.Errorf("%s, with no licence: %v", c.name, err)
		}
		if err := os.WriteFile(c.licence, []byte("the terms of "+c.name), 0o600); err != nil {
			t.Fatal(err)
		}
		if text := must(notices([]pkg{c.pkg})); !bytes.Contains(text, []byte("the terms of "+c.name)) {
			t.Errorf("%s is not in:\n%s", c.name, text)
		}
	}
}

func TestArchivesKeepTheModeAndTheCommitsTime(t *testing.T) {
	at, files := time.Unix(1_700_000_000, 0).UTC(), []file{{"agentos", 0o755, []byte("binary")}}
	check := func(name string, info fs.FileInfo, r io.Reader) {
		t.Helper()
		if data := must(io.ReadAll(r)); name != "top/agentos" || info.Mode() != 0o755 || !info.ModTime().Equal(at) || string(data) != "binary" {
			t.Errorf("%s: %v, %v, %q", name, info.Mode(), info.ModTime(), data)
		}
	}
	r := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(tarball("top", files, at))))))
	header := must(r.Next())
	check(header.Name, header.FileInfo(), r)
	data := must(zipped("top", files, at))
	entry := must(zip.NewReader(bytes.NewReader(data), int64(len(data)))).File[0]
	check(entry.Name, entry.FileInfo(), must(entry.Open()))
}
