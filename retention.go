package agentos

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/agentos/agentos/journal"
)

// ErrRetention is in the error of [Runtime.Close] if runs past their retention could not be forgotten.
var ErrRetention = errors.New("some runs are past their retention")

// sweepEvery is how often a process that starts or drives runs looks for some past their retention,
// unless a tenth of that is less.
const sweepEvery = time.Hour

type sweeper struct {
	mu   sync.Mutex
	next time.Time
	busy bool
	wg   sync.WaitGroup
	err  error
}

// sweep forgets, in the background, the runs of this config that are past its retention.
func (rt *Runtime) sweep() {
	s := &rt.sweeper
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.busy || time.Now().Before(s.next) {
		return
	}
	controls, problem := rt.catalogue().governor.snapshot()
	if problem != nil || controls.Retention == 0 {
		return
	}
	s.busy, s.next = true, time.Now().Add(min(sweepEvery, controls.Retention/10))
	s.wg.Go(func() {
		err := rt.expire(context.Background(), rt.catalogue().cfg.Origin.File, controls.Retention)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.busy, s.err = false, err
	})
}

func (s *sweeper) wait() error {
	if s.wg.Wait(); s.err != nil {
		return errors.Join(ErrRetention, s.err)
	}
	return nil
}

// expire forgets the threads from one config file that ended over keep ago,
// in batches, up to a tenth of keep or a day late.
func (rt *Runtime) expire(ctx context.Context, origin string, keep time.Duration) error {
	if keep <= 0 {
		return nil
	}
	due := time.Now().Add(-keep).Truncate(min(keep/10, 24*time.Hour))
	f := &forgetting{rt: rt, filter: journal.Filter{Roots: true, Origin: origin, Ended: due}, oneOrigin: true, unattended: true}
	if err := f.gather(ctx, nil); err != nil {
		return err
	}
	_, err := f.finish(ctx, "retention", false)
	return err
}
