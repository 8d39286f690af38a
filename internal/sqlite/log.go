package sqlite

import (
	"crypto/rand"

	"github.com/ncruces/go-sqlite3/vfs"
)

const (
	// maxGathered is the most bytes of a commit that wait for one write.
	maxGathered = 1 << 20
	// ahead is how far the log grows past its commits. A sync that lengthens it costs about as much for less.
	ahead = 1 << 20
)

var zeros [ahead]byte

// A log is the write-ahead log of a connection that syncs each commit. SQLite would make two system calls for each
// page, and a sync that also lengthens the file takes twice as long. So a log gathers a commit into one write, and
// lengthens the file early with zeros, which SQLite reads as its end.
type log struct {
	vfs.File
	// gathering is set from the start of a commit until its sync. Only after that may others read its pages.
	gathering bool
	pending   []byte
	at        int64 // where pending belongs
	length    int64 // of the file, when it was last seen
}

// A logOpener is the file system of one connection.
type logOpener struct {
	vfs.VFSFilename
	log *log
}

// register returns the name of a file system that opens this log.
func (l *log) register() string {
	name := rand.Text()
	vfs.Register(name, logOpener{vfs.Find("os").(vfs.VFSFilename), l})
	return name
}

func (o logOpener) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	file, got, err := o.VFSFilename.OpenFilename(name, flags)
	if err == nil && flags&vfs.OPEN_WAL != 0 {
		*o.log = log{File: file}
		file = o.log
	}
	return file, got, err
}

// gather runs a commit. What a failed one leaves unwritten is dropped, since its place may be another's by then.
func (l *log) gather(commit func() error) error {
	l.gathering = true
	defer func() { l.gathering, l.pending = false, l.pending[:0] }()
	return commit()
}

func (l *log) WriteAt(p []byte, at int64) (int, error) {
	if at != l.at+int64(len(l.pending)) || len(l.pending) >= maxGathered {
		if err := l.flush(); err != nil {
			return 0, err
		}
	}
	if !l.gathering {
		return l.File.WriteAt(p, at)
	}
	if len(l.pending) == 0 {
		l.at = at
	}
	l.pending = append(l.pending, p...)
	return len(p), nil
}

func (l *log) flush() error {
	if len(l.pending) == 0 {
		return nil
	}
	_, err := l.File.WriteAt(l.pending, l.at)
	end := l.at + int64(len(l.pending))
	if l.pending = l.pending[:0]; err == nil && end > l.length {
		if l.length, err = l.Size(); err == nil && l.length == end {
			n, _ := l.File.WriteAt(zeros[:], end) // the commit does not need the room
			l.length += int64(n)
		}
	}
	return err
}

func (l *log) ReadAt(p []byte, at int64) (int, error) {
	if err := l.flush(); err != nil {
		return 0, err
	}
	return l.File.ReadAt(p, at)
}

func (l *log) Truncate(size int64) error {
	l.length = 0
	return l.File.Truncate(size)
}

func (l *log) Sync(flags vfs.SyncFlag) error {
	l.gathering = false
	if err := l.flush(); err != nil {
		return err
	}
	return l.File.Sync(flags)
}
