package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/agentos/agentos/identity"
	"github.com/agentos/agentos/journal"
)

// Signer returns the key for calls' tokens, which it makes on first use. The nodes of a cluster have the same one.
func (e *Engine) Signer() (s *identity.Signer, err error) {
	if s = e.signer.Load(); s != nil {
		return s, nil
	} else if e.cluster == nil {
		s, err = identity.Load(filepath.Join(e.home, identity.File))
	} else if s, err = sharedSigner(context.Background(), e.store); err != nil {
		err = fmt.Errorf("load the cluster's identity key: %w", err)
	}
	if err == nil {
		e.signer.Store(s)
	}
	return s, err
}

func sharedSigner(ctx context.Context, store journal.Store) (*identity.Signer, error) {
	for {
		found, err := store.Records(ctx, journal.Identity, journal.Identity)
		if err != nil {
			return nil, err
		} else if len(found) > 0 {
			return identity.Parse([]byte(found[0].Value))
		}
		key, err := identity.NewKey()
		if err == nil {
			err = store.Replace(ctx, journal.Record{Kind: journal.Identity, Name: journal.Identity, Value: string(key)}, "")
		}
		if err != nil && !errors.Is(err, journal.ErrConflict) { // or another node was first
			return nil, err
		}
	}
}
