package workspace

import (
	"crypto/rand"
	"encoding/binary"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/agentos/agentos/journal"
)

// These modes occur in manifests, and never in an edit.
const (
	folder  journal.Mode = "folder"  // an empty one
	special journal.Mode = "special" // anything else that cannot be an edit
	shared  journal.Mode = "shared"  // a shared folder: its Blob is where it really is
)

var absent journal.Version

// A manifest lists a tree's files by path.
type manifest map[string]entry

type entry struct {
	journal.Version
	stamp
	// fixture marks a file that is put in a stage for its tools, and never lands.
	fixture bool
}

// A stamp differs whenever a file may have changed.
type stamp struct {
	size, modified int64
	// changed is the inode's change time, which a program cannot set. Zero matches no file.
	changed int64
	perm    fs.FileMode
}

func describe(info fs.FileInfo) entry {
	e := entry{stamp: stamp{info.Size(), info.ModTime().UnixNano(), changed(info), info.Mode() &^ fs.ModeType}}
	switch mode := info.Mode(); {
	case mode.IsDir():
		e.Mode = folder
	case mode&fs.ModeSymlink != 0:
		e.Mode = journal.Link
	case !mode.IsRegular():
		e.Mode = special
	case mode&0o100 != 0:
		e.Mode = journal.Executable
	}
	return e
}

// asOf voids the stamp of a file that was read at a time so soon after its last
// change that another might get the same timestamp.
func (e entry) asOf(read time.Time) entry {
	granularity := 25 * time.Millisecond
	if e.changed%int64(time.Second) == 0 {
		granularity = 2 * time.Second
	}
	if e.changed >= read.Add(-granularity).UnixNano() {
		e.changed = 0
	}
	return e
}

// The format is binary because opening a stage must cost little more than a stat
// of each file: a count, then each entry's numbers and strings, then a checksum.
const numbersSize = 3*8 + 4 + 1

var order = binary.LittleEndian

func (m manifest) save(name string) error {
	data := order.AppendUint32(make([]byte, 0, 128*len(m)), uint32(len(m)))
	for path, e := range m {
		for _, n := range [...]int64{e.size, e.modified, e.changed} {
			data = order.AppendUint64(data, uint64(n))
		}
		data = append(order.AppendUint32(data, uint32(e.perm)), 0)
		if e.fixture {
			data[len(data)-1] = 1
		}
		for _, text := range [...]string{path, e.Blob, string(e.Mode)} {
			data = append(append(data, text...), 0)
		}
	}
	temp := name + "." + rand.Text()
	defer os.Remove(temp)
	if err := os.WriteFile(temp, order.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600); err != nil {
		return err
	}
	return os.Rename(temp, name)
}

// load returns nil for a manifest that is lost or damaged.
func load(name string) manifest {
	data, err := os.ReadFile(name)
	end := len(data) - 4
	if err != nil || end < 4 || crc32.ChecksumIEEE(data[:end]) != order.Uint32(data[end:]) {
		return nil
	}
	m := make(manifest, order.Uint32(data))
	for rest := string(data[4:end]); len(rest) > numbersSize; {
		n := data[end-len(rest):]
		e := entry{fixture: n[numbersSize-1] == 1, stamp: stamp{
			int64(order.Uint64(n)), int64(order.Uint64(n[8:])), int64(order.Uint64(n[16:])), fs.FileMode(order.Uint32(n[24:])),
		}}
		var path, mode string
		path, rest, _ = strings.Cut(rest[numbersSize:], "\x00")
		e.Blob, rest, _ = strings.Cut(rest, "\x00")
		mode, rest, _ = strings.Cut(rest, "\x00")
		e.Mode = journal.Mode(mode)
		m[path] = e
	}
	return m
}
