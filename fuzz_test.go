package agentos_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/tool"
)

func FuzzAnImportIsSoundOrRefused(f *testing.F) {
	h := agentostest.New(f, with(act(tool.Read, ok)), callOnce)
	id := h.Run("a", "go").ID
	var pieces []agentos.Piece
	for p, err := range must(h.Find(f.Context(), id)).Export(f.Context()) {
		pieces = append(pieces, must(p, err))
	}
	export := must(json.Marshal(pieces, journal.JSON))
	f.Add("", "")
	f.Add(`"seq":2`, `"seq":7`)
	f.Add(`"completed"`, `"running"`)
	f.Fuzz(func(t *testing.T, from, to string) {
		var changed []agentos.Piece
		if json.Unmarshal(bytes.Replace(export, []byte(from), []byte(to), 1), &changed, journal.JSON) != nil {
			return
		}
		h := agentostest.New(t, with(act(tool.Read, ok)), callOnce)
		_, err := h.Import(t.Context(), changed)
		if err != nil && (from == to || !errors.Is(err, agentos.ErrInvalid) || len(must(h.Runs(t.Context(), journal.Filter{}))) > 0) {
			t.Fatal(err)
		}
		if report := must(h.Audit(t.Context(), agentos.AuditQuery{}, nil)); report.Flawed > 0 || len(must(h.Runs(t.Context(), journal.Filter{States: journal.Unfinished}))) > 0 {
			t.Fatalf("it is flawed, or could go on: %+v", report)
		}
	})
}

func FuzzARestoreIsWholeOrNothing(f *testing.F) {
	var backup bytes.Buffer
	if err := agentostest.New(f, with(act(tool.Read, ok)), callOnce).Backup(f.Context(), &backup); err != nil {
		f.Fatal(err)
	}
	f.Add("../outside", 0, "")
	f.Add("", 0, "")
	f.Add("", 500, "damage")
	f.Fuzz(func(t *testing.T, extra string, at int, patch string) {
		var data bytes.Buffer
		in, zipped := tar.NewReader(must(gzip.NewReader(bytes.NewReader(backup.Bytes())))), gzip.NewWriter(&data)
		out := tar.NewWriter(zipped)
		for header, err := in.Next(); err == nil; header, err = in.Next() {
			must(0, out.WriteHeader(header))
			must(io.Copy(out, in))
		}
		if extra != "" && out.WriteHeader(&tar.Header{Name: extra}) != nil || errors.Join(out.Close(), zipped.Close()) != nil {
			return
		}
		copy(data.Bytes()[uint(at)%uint(data.Len()):], patch)
		above := t.TempDir()
		home := filepath.Join(above, "home")
		_, err := agentos.Restore(t.Context(), home, &data)
		if left := must(filepath.Glob(filepath.Join(home, "*.db"))); (err == nil) != (len(left) > 0) || err != nil && extra+patch == "" || len(must(os.ReadDir(above))) != 1 {
			t.Fatalf("it leaves %q, or a file outside the folder: %v", left, err)
		}
	})
}
