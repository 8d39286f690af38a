package a2a

import (
	"context"
	"errors"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

const (
	dossierKind = "a2a"
	// maxHeard is how many of a task's latest messages are known if they come again.
	maxHeard = 64
)

// A dossier is what the protocol keeps beside a run, until that has ended and its subscribers know.
type dossier struct {
	Heard       []string     `json:"heard,omitempty"` // digests of messages' ids
	Subscribers []subscriber `json:"subscribers,omitempty"`
	// Courier is the worker that is sending news. No other does so while it lives.
	Courier string `json:"courier,omitzero"`
}

type subscriber struct {
	Config a2a.PushConfig `json:"config"`
	// Told names the latest news that it has taken.
	Told string `json:"told,omitzero"`
}

func digest(text string) string { return journal.NewBlob([]byte(text)).Hash }

func (s *Service) dossier(ctx context.Context, run string) (d dossier, stored string, _ error) {
	found, err := s.Client.Runtime.Store().Records(ctx, dossierKind, run)
	if err != nil || len(found) == 0 {
		return d, "", err
	}
	err = json.Unmarshal([]byte(found[0].Value), &d)
	return d, found[0].Value, err
}

// amend changes a dossier, and calls change again if another has done so meanwhile. An empty one is deleted.
func (s *Service) amend(ctx context.Context, run string, change func(*dossier) error) error {
	for {
		d, old, err := s.dossier(ctx, run)
		if err == nil {
			err = change(&d)
		}
		var next []byte
		if err == nil && len(d.Heard)+len(d.Subscribers) > 0 {
			next, err = json.Marshal(d)
		}
		if err == nil && string(next) != old {
			err = s.Client.Runtime.Store().Replace(ctx, journal.Record{Kind: dossierKind, Name: run, Value: string(next)}, old)
		}
		if !errors.Is(err, journal.ErrConflict) {
			return err
		}
	}
}
