//go:build linux

package microvm

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/busybox"
	"github.com/agentos/agentos/sandbox/internal/guest"
	"github.com/agentos/agentos/sandbox/sandboxtest"
)

func emulated(t testing.TB) sandbox.Sandbox {
	if testing.Short() {
		t.Skip("each boot takes seconds")
	}
	s := New(Config{Emulate: true})
	if err := s.Check(); err != nil {
		testenv.Missing(t, err.Error())
	}
	return s
}

func TestSuite(t *testing.T) { sandboxtest.Run(t, emulated(t), busybox.Probes()) }

func names(t *testing.T, dir string) string {
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	var list []string
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return strings.Join(list, " ")
}

func TestChangesComeBack(t *testing.T) {
	dir := t.TempDir()
	sandboxtest.Files(t, dir, map[string]string{"gone/a": "", "swap/a": "", "keep/a": "kept"})
	got := sandboxtest.Do(t, emulated(t), sandbox.Job{Language: sandbox.Shell, Dir: dir,
		Source: "rm -r gone swap; ln -s keep swap; ln keep/a hard; ln -s / out; sleep 999 &"})
	text, _ := os.ReadFile(filepath.Join(dir, "swap/a"))
	if left := names(t, dir); left != "hard keep swap" || string(text) != "kept" || !strings.Contains(got.Stderr, `"out" was not kept`) {
		t.Errorf("left %q, with %q: %+v", left, text, got)
	}
}

func TestNothingInAnArchiveLeadsOut(t *testing.T) {
	root := t.TempDir()
	sandboxtest.Files(t, root, map[string]string{"dir/private/key": "secret", "outside": "secret"})
	job := sandbox.Job{Dir: filepath.Join(root, "dir"), Hidden: []string{filepath.Join(root, "dir/private/key")}, Memory: 1 << 20, Stderr: io.Discard}
	var disk bytes.Buffer
	archive := tar.NewWriter(&disk)
	for _, h := range []tar.Header{
		{Name: "../new"}, {Name: filepath.Join(root, "new")}, {Name: "private"}, {Name: "private/key"},
		{Name: "self", Typeflag: tar.TypeSymlink, Linkname: "."}, {Name: "self/through"},
		{Name: "up", Typeflag: tar.TypeSymlink, Linkname: "self/.."}, {Name: "far", Typeflag: tar.TypeSymlink, Linkname: "../outside"},
		{Name: "hard", Typeflag: tar.TypeLink, Linkname: "private/key"}, {Name: "pipe", Typeflag: tar.TypeFifo},
	} {
		if err := archive.WriteHeader(&h); err != nil {
			t.Fatal(err)
		}
	}
	view, _ := guest.ViewOf(job)
	dir, _ := view.Dir()
	err := receive(t.Context(), &disk, dir, view, nil, job)
	key, _ := os.ReadFile(job.Hidden[0])
	if got := names(t, root) + ", " + names(t, job.Dir); err != nil || got != "dir outside, private self" || string(key) != "secret" {
		t.Errorf("left %q, and the key %q: %v", got, key, err)
	}
}

func BenchmarkJob(b *testing.B) {
	s := emulated(b)
	for b.Loop() {
		sandboxtest.Do(b, s, sandbox.Job{Language: sandbox.Shell, Source: "true"})
	}
}
