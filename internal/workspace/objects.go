package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/agentos/agentos/journal"
)

var errLost = errors.New("the stage's base is lost")

// objects holds the contents of bases by hash. They are not synced, so each is verified when it is read.
type objects struct{ *os.Root }

// add stores what fill writes, under the hash that it returns.
func (o objects) add(fill func(io.Writer) (string, error)) (string, error) {
	temp := rand.Text()
	f, err := o.Create(temp)
	if err != nil {
		return "", fmt.Errorf("store a file of the stage: %v", err) //nolint:errorlint // a walk would take it for a vanished file
	}
	hash, err := fill(f)
	if err = errors.Join(err, f.Close()); err != nil {
		return "", errors.Join(err, o.Remove(temp))
	}
	return hash, o.Rename(temp, hash)
}

func (o objects) addBlob(b journal.Blob) error {
	if o.has(b.Hash, int64(len(b.Data))) {
		return nil
	}
	_, err := o.add(func(w io.Writer) (string, error) {
		_, err := w.Write(b.Data)
		return b.Hash, err
	})
	return err
}

func (o objects) has(hash string, size int64) bool {
	info, err := o.Lstat(hash)
	return err == nil && info.Size() == size
}

func (o objects) copy(to io.Writer, hash string) error {
	if got, err := pour(to, o.Root, hash, journal.Regular); got != hash {
		_ = o.Remove(hash) // so that it is stored again
		return errors.Join(errLost, err)
	}
	return nil
}
