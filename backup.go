package agentos

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/internal/disk"
	database "github.com/agentos/agentos/internal/sqlite"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
	memories "github.com/agentos/agentos/knowledge/sqlite"
)

// A backup is a gzipped tar of a manifest and then the state files.
const (
	backupFormat = 1
	manifestName = "agentos-backup.json"
)

type manifest struct {
	Format int       `json:"format"`
	Taken  time.Time `json:"taken"`
}

// stateFiles matches all in a state folder that is not a cache. The journal is
// copied first, so that memory has at least what the journal says was written to it.
var stateFiles = []string{sqlite.File, "memory.db", "memory/*.db", identity.File, "mcp/*.json"}

// stateIn returns the names of the state files in a folder, each with an ending that matches.
func stateIn(dir, ending string) (names []string) {
	for _, pattern := range stateFiles {
		found, _ := fs.Glob(os.DirFS(dir), pattern+ending) // the patterns are valid
		names = append(names, found...)
	}
	return names
}

// exclusively runs fn once no other backup or restore is using a state folder.
func exclusively(ctx context.Context, home string, fn func() error) error {
	lock := flock.New(filepath.Join(home, "backup.lock"))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return fn()
}

// ErrInDatabase refuses a backup or a restore of runs that are not in the state folder.
var ErrInDatabase = invalid("the runs are in PostgreSQL, and not in the state folder: back them up with pg_dump, and restore them with pg_restore")

// Backup writes an archive of the journal, SQLite memory, the identity key and MCP logins
// in the state folder, for [Restore]. It holds up no writer, and needs as much free space
// there as the databases take. It is for an [Admin] of all tenants.
func (rt *Runtime) Backup(ctx context.Context, w io.Writer) error {
	if !ActorOf(ctx).owns() {
		return forbidden("a backup needs the role %s, for all tenants", Admin)
	} else if err := byPerson(ctx, "take a backup"); err != nil {
		return err
	} else if rt.stores.shared {
		return ErrInDatabase
	}
	home := rt.stores.home
	return exclusively(ctx, home, func() error {
		copies, m := filepath.Join(home, "backup.tmp"), manifest{backupFormat, time.Now().UTC()}
		err := os.RemoveAll(copies) // a crash leaves it
		defer os.RemoveAll(copies)
		for _, pattern := range stateFiles {
			names, _ := fs.Glob(os.DirFS(home), pattern) // it is valid
			for i := 0; i < len(names) && err == nil; i++ {
				if err = copyState(ctx, filepath.Join(home, names[i]), filepath.Join(copies, names[i])); err != nil {
					err = fmt.Errorf("back up %s: %w", names[i], err)
				}
			}
		}
		if err != nil {
			return err
		}
		return pack(w, m, copies)
	})
}

func copyState(ctx context.Context, from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	} else if filepath.Ext(from) == ".db" {
		return database.Snapshot(ctx, from, to)
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, data, 0o600)
}

func pack(w io.Writer, m manifest, dir string) error {
	zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only on a wrong level
	archive := tar.NewWriter(zipped)
	add := func(name string) error {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: m.Taken})
		}
		if err == nil {
			_, err = io.Copy(archive, file)
		}
		return err
	}
	text, _ := json.Marshal(m) // it is a number and a time
	if err := os.WriteFile(filepath.Join(dir, manifestName), text, 0o600); err != nil {
		return err
	}
	for _, name := range append([]string{manifestName}, stateIn(dir, "")...) {
		if err := add(name); err != nil {
			return err // with no end, so that it cannot pass for whole
		}
	}
	return errors.Join(archive.Close(), zipped.Close())
}

// Restored is what [Restore] did.
type Restored struct {
	// Taken is when the backup began.
	Taken time.Time `json:"taken"`
	// Paused is how many runs were unfinished then.
	Paused int `json:"paused"`
}

// Restore fills a state folder that has no state from a backup, wholly or not at all. It
// pauses every unfinished run, which may have gone on to make critical calls that the backup
// does not know of. Tokens revoked and runs forgotten since the backup are back.
func Restore(ctx context.Context, home string, backup io.Reader) (done Restored, _ error) {
	home = cmp.Or(home, DefaultHome())
	if err := errors.Join(byPerson(ctx, "restore a backup"), os.MkdirAll(home, 0o700)); err != nil {
		return done, err
	}
	staged := filepath.Join(home, sqlite.Restoring) // while it exists, nothing opens the folder
	undo := func() (err error) {
		for _, name := range stateIn(home, "") {
			err = errors.Join(err, os.Remove(filepath.Join(home, name)))
		}
		if err != nil {
			return err
		}
		return os.RemoveAll(staged)
	}
	err := exclusively(ctx, home, func() (err error) {
		if _, absent := os.Stat(staged); absent == nil { // an earlier restore was killed
			err = undo()
		}
		if found := stateIn(home, "*"); err == nil && len(found) > 0 {
			return invalid("%s already has state, such as %s: restore into another folder, or move this one away", home, found[0])
		}
		if err = cmp.Or(err, os.Mkdir(staged, 0o700)); err != nil {
			return err
		}
		if done.Taken, err = unpack(ctx, backup, staged); err == nil {
			done.Paused, err = prepare(ctx, staged)
		}
		if err == nil {
			err = moveIn(staged, home)
		}
		if err != nil {
			return errors.Join(fmt.Errorf("nothing was restored: %w", err), undo())
		}
		return errors.Join(os.RemoveAll(staged), disk.SyncFolder(home))
	})
	return done, err
}

func unpack(ctx context.Context, backup io.Reader, dir string) (taken time.Time, _ error) {
	var m manifest
	zipped, err := gzip.NewReader(backup)
	if err != nil {
		return taken, invalid("this is not a backup: %w", err)
	}
	archive := tar.NewReader(zipped)
	entry, err := archive.Next()
	switch {
	case err != nil || entry.Name != manifestName || json.UnmarshalRead(io.LimitReader(archive, 1<<16), &m) != nil || m.Format < 1:
		return taken, invalid("this is not a backup: it does not begin with %s", manifestName)
	case m.Format > backupFormat:
		return taken, invalid("the backup's format is version %d, and this AgentOS reads up to %d: upgrade AgentOS", m.Format, backupFormat)
	}
	for err == nil {
		if entry, err = archive.Next(); err == nil {
			err = cmp.Or(ctx.Err(), extract(entry, archive, dir))
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.CopyN(io.Discard, zipped, 1<<20) // the checksum is at the end, after any padding
	}
	if _, local := errors.AsType[*fs.PathError](err); local || errors.Is(err, ErrInvalid) || ctx.Err() != nil {
		return taken, cmp.Or(ctx.Err(), err)
	} else if !errors.Is(err, io.EOF) {
		return taken, invalid("the backup is damaged or cut short: %w", cmp.Or(err, gzip.ErrChecksum))
	} else if !slices.Contains(stateIn(dir, ""), sqlite.File) {
		return taken, invalid("the backup has no journal")
	}
	return m.Taken, nil
}

func extract(entry *tar.Header, content io.Reader, dir string) error {
	name, err := filepath.Localize(entry.Name)
	known := slices.ContainsFunc(stateFiles, func(pattern string) bool { ok, _ := path.Match(pattern, entry.Name); return ok })
	if err != nil || !known || entry.Typeflag != tar.TypeReg {
		return invalid("the backup holds %.200q, which is not a state file", entry.Name)
	}
	name = filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Sync(), file.Close())
}

// prepare opens each database, which checks its format, and pauses the unfinished runs.
func prepare(ctx context.Context, dir string) (paused int, _ error) {
	for _, name := range stateIn(dir, "") {
		if name != sqlite.File && path.Ext(name) == ".db" {
			store, err := memories.Open(filepath.Join(dir, name))
			if err == nil {
				err = store.Close()
			}
			if err != nil {
				return 0, err
			}
		}
	}
	rt, err := Open(ctx, Config{Home: dir, Detached: true})
	if err != nil {
		return 0, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(256)
	err = rt.eachTask(ctx, journal.Filter{Roots: true, States: journal.Unfinished}, func(id string) error {
		paused++
		group.Go(func() error { return rt.engine.Hold(ctx, id, "a restore") })
		return nil
	})
	return paused, errors.Join(cmp.Or(group.Wait(), err), rt.Close())
}

// moveIn moves files one by one, since the state folder may be a mount point.
func moveIn(staged, home string) error {
	for _, name := range stateIn(staged, "") {
		to := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o700), os.Rename(filepath.Join(staged, name), to), disk.SyncFolder(filepath.Dir(to))); err != nil {
			return err
		}
	}
	if logs := stateIn(staged, "-wal"); len(logs) > 0 {
		return fmt.Errorf("%s could not be written back to its database: is the disk full?", logs[0])
	}
	return nil
}
