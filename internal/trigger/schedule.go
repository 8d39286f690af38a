package trigger

import (
	"context"
	"errors"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/feed"
	"github.com/agentos/agentos/journal"
)

const scheduleKind = "schedule"

// A turn is a schedule's next.
type turn struct {
	// Due is a reading of the zone's clocks, written as if it were UTC. It only ever
	// grows, so a time that the clocks repeat comes once, and one that they skip is overdue.
	Due time.Time `json:"due"`
	// Tried is when its run may first have been started.
	Tried time.Time `json:"tried,omitzero"`
}

func (s *Service) keepTime(ctx context.Context, t config.Triggers) {
	for _, schedule := range t.Schedules {
		s.Log.Info("scheduled", "schedule", schedule.Name, "next", schedule.Cron.Next(time.Now().In(schedule.Zone)).Format(time.RFC3339))
	}
	for tick := time.Tick(time.Second); len(t.Schedules) > 0; {
		for _, schedule := range t.Schedules {
			if err := s.fire(ctx, t, schedule, time.Now()); err != nil && !errors.Is(err, journal.ErrConflict) && ctx.Err() == nil {
				s.Log.Error("cannot start a scheduled run", "schedule", schedule.Name, "error", err)
			}
		}
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}

// fire starts one run if any turn is due. Servers that try at once, or after a crash, give it the same key.
func (s *Service) fire(ctx context.Context, t config.Triggers, schedule config.Schedule, now time.Time) error {
	_, offset := now.In(schedule.Zone).Zone()
	clocks := now.UTC().Add(time.Duration(offset) * time.Second)
	following := func() turn { return turn{Due: schedule.Cron.Next(clocks)} }
	c := feed.NewCell[turn](s.Runtime.Store(), scheduleKind, recordName(t.Origin, schedule.ID))
	err := c.Load(ctx, func() (turn, error) { return following(), nil })
	if err != nil || clocks.Before(c.Value.Due) {
		return err
	}
	if c.Value.Tried.IsZero() {
		if err := c.Swap(ctx, turn{c.Value.Due, now}); err != nil {
			return err
		}
	}
	if t.Retention > 0 && now.Sub(c.Value.Tried) >= t.Retention { // its run may be gone, and its key free
		return c.Swap(ctx, turn{Due: schedule.Cron.Next(c.Value.Due)})
	}
	actor, client := s.as(ctx, "schedule:"+schedule.Name, schedule.Tenant)
	_, err = api.Start.Call(actor, client, api.NewRun{
		Name: schedule.Run, Input: schedule.Prompt, Vars: schedule.Vars, Priority: schedule.Priority,
		Key: "schedule/" + digest(t.Origin, schedule.Name) + "/" + c.Value.Due.Format("2006-01-02T15:04"),
	})
	if err != nil && !errors.Is(err, agentos.ErrInvalid) && !errors.Is(err, agentos.ErrStopped) {
		return err // it is still due
	}
	return errors.Join(err, c.Swap(ctx, following()))
}
