package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"golang.org/x/sync/errgroup"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
)

const (
	// News goes out within a beat. After a failure it waits twice as long each time, up to maxBackOff.
	beat, maxBackOff = 100 * time.Millisecond, 5 * time.Minute
	// News that is older than giveUp is dropped at its next failure.
	giveUp = 24 * time.Hour
	// sweep is how often the store is searched for dossiers that nobody here has in hand.
	sweep = time.Minute
	// maxErrands is how many runs' news is on its way at once.
	maxErrands = 32
)

// An errand is the state of the deliveries for one run.
type errand struct {
	due, busy bool
	backOff   time.Duration
	notBefore time.Time
}

func (s *Service) track(run string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tracked == nil {
		s.tracked = map[string]*errand{}
	}
	if s.tracked[run] == nil {
		s.tracked[run] = &errand{}
	}
	s.tracked[run].due = true
}

// Push sends each subscriber its task when that needs input or has ended, until ctx ends. It does so
// at least once, since it records a delivery only afterwards. Newer news replaces any that is still undelivered.
func (s *Service) Push(ctx context.Context) {
	store := s.Client.Runtime.Store()
	store.Watch(func(c journal.Change) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if e := s.tracked[c.Run]; e != nil {
			e.due = true
		}
	})
	var errands errgroup.Group
	errands.SetLimit(maxErrands)
	for tick, swept := time.Tick(beat), (time.Time{}); ctx.Err() == nil; <-tick {
		if time.Since(swept) > sweep {
			records, err := store.Records(ctx, dossierKind, "")
			if swept = time.Now(); err != nil && ctx.Err() == nil {
				s.Log.Error("cannot read the A2A push configs", "error", err)
			}
			for _, r := range records {
				s.track(r.Name)
			}
		}
		for run, e := range s.take() {
			errands.Go(func() error { s.attempt(ctx, run, e); return nil })
		}
	}
	_ = errands.Wait() // none returns an error
}

// take returns the errands that are due, and marks them as under way.
func (s *Service) take() map[string]*errand {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken, now := map[string]*errand{}, time.Now()
	for run, e := range s.tracked {
		if e.due && !e.busy && now.After(e.notBefore) {
			e.due, e.busy, taken[run] = false, true, e
		}
	}
	return taken
}

func (s *Service) attempt(ctx context.Context, run string, e *errand) {
	wanted, err := s.deliver(ctx, run)
	if err != nil && !errors.Is(err, errInHand) && ctx.Err() == nil {
		s.Log.Warn("an A2A notification will be tried again", "run", run, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.busy = false; {
	case err != nil:
		e.backOff = min(2*max(e.backOff, beat), maxBackOff)
		e.due, e.notBefore = true, time.Now().Add(e.backOff)
	case !wanted && !e.due:
		delete(s.tracked, run)
	default:
		e.backOff = 0
	}
}

// newsOf names what a run at rest has to tell, or returns "".
func newsOf(run agentos.Status) string {
	if !run.State.Ended() && !run.NeedsPerson() {
		return ""
	}
	news := []string{string(stateOf(run))}
	for _, r := range run.Requests {
		news = append(news, r.ID)
	}
	return digest(fmt.Sprint(news))
}

var errInHand = errors.New("another server is sending it")

// claim makes this server a run's courier until it calls release, and returns the dossier as it is then.
func (s *Service) claim(ctx context.Context, run string) (claimed dossier, release func() error, _ error) {
	store := s.Client.Runtime.Store()
	me, err := store.Worker(ctx)
	if err != nil {
		return claimed, nil, err
	}
	err = s.amend(ctx, run, func(d *dossier) error {
		if d.Courier != "" && d.Courier != me {
			if alive, err := store.Alive(ctx, d.Courier); alive || err != nil {
				return cmp.Or(err, errInHand)
			}
		}
		d.Courier = me
		claimed = *d
		return nil
	})
	return claimed, func() error {
		return s.amend(context.WithoutCancel(ctx), run, func(d *dossier) error {
			if d.Courier == me {
				d.Courier = ""
			}
			return nil
		})
	}, err
}

// deliver tells a run's subscribers what they have not taken, and reports whether any waits for more.
func (s *Service) deliver(ctx context.Context, id string) (wanted bool, err error) {
	run, err := api.Run.Call(ctx, s.Client, api.Watch{ID: id})
	if errors.Is(err, journal.ErrNotFound) { // it has been forgotten
		return false, s.amend(ctx, id, func(d *dossier) error { *d = dossier{}; return nil })
	} else if err != nil {
		return true, err
	}
	d, _, err := s.dossier(ctx, id)
	news := newsOf(run)
	if err != nil || news == "" {
		return len(d.Subscribers) > 0, err
	}
	if d.Courier != "" || slices.ContainsFunc(d.Subscribers, func(sub subscriber) bool { return sub.Told != news }) {
		var release func() error
		if d, release, err = s.claim(ctx, id); err != nil {
			return true, err
		}
		defer func() { err = errors.Join(err, release()) }()
		// The courier before may have sent later news than this.
		if run, err = api.Run.Call(ctx, s.Client, api.Watch{ID: id}); err != nil || newsOf(run) != news {
			return true, err
		}
	}
	failures := make([]error, len(d.Subscribers))
	var posts sync.WaitGroup
	for i, sub := range d.Subscribers {
		if sub.Told != news {
			posts.Go(func() { failures[i] = s.notify(ctx, run, sub.Config, news) })
		}
	}
	if posts.Wait(); run.State.Ended() {
		err = s.amend(ctx, id, func(d *dossier) error {
			d.Heard, d.Subscribers = nil, slices.DeleteFunc(d.Subscribers, func(sub subscriber) bool { return sub.Told == news })
			return nil
		})
	}
	return len(d.Subscribers) > 0 && !run.State.Ended(), errors.Join(append(failures, err)...)
}

func (s *Service) notify(ctx context.Context, run agentos.Status, c a2a.PushConfig, news string) error {
	if err := post(ctx, c, taskOf(run), s.PrivatePush()); err != nil && time.Since(run.Updated) < giveUp {
		return fmt.Errorf("push config %.100s: %w", c.ID, err)
	} else if err != nil && ctx.Err() == nil {
		s.Log.Error("gives up on an A2A notification", "run", run.ID, "error", err)
	}
	return s.amend(ctx, run.ID, func(d *dossier) error {
		if i := slices.IndexFunc(d.Subscribers, named(c.ID)); i >= 0 && d.Subscribers[i].Config.URL == c.URL {
			d.Subscribers[i].Told = news
		}
		return nil
	})
}
