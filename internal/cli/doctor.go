package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// A finding is the result of one of doctor's checks.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	// Optional is set if nothing needs it.
	Optional bool `json:"optional,omitzero"`
}

func found(check, detail string, err error) finding {
	if err != nil {
		return finding{Check: check, Detail: err.Error()}
	}
	return finding{Check: check, OK: true, Detail: detail}
}

// checkTimeout bounds each of doctor's calls.
const checkTimeout = time.Minute

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Test the state folder or database, sandboxes and servers, and each model with one tiny call",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.survey()
			if err != nil {
				return err
			}
			findings := a.examine(cmd.Context(), s.Models, s.Secrets)
			for _, check := range s.Checks {
				detail, err := check.Run(cmd.Context())
				f := found(check.Name, detail, err)
				f.Detail, f.Optional = agentos.Config{Secrets: s.Secrets}.Mask(f.Detail), check.Optional
				findings = append(findings, f)
			}
			if a.json {
				err = printJSON(a.out, findings)
			}
			for _, f := range findings {
				mark := a.out.paint(green, "✓")
				if !f.OK && f.Optional {
					mark = a.out.paint(dim, "-")
				} else if !f.OK {
					mark, err = a.out.paint(red, "✗"), cmp.Or[error](err, exitFailed)
				}
				if !a.json {
					a.out.printf("%s %s: %s\n", mark, view.Line(f.Check, 80), view.Line(f.Detail, 1000))
				}
			}
			return err
		},
	}
}

// examine tries the config's models or, if it has none, each vendor whose key is
// set. The calls are ordinary runs, so the ledger has them.
func (a *app) examine(ctx context.Context, offers []config.Offer, secrets []string) []finding {
	configured := offers[0].Configured
	offers = slices.DeleteFunc(offers, func(o config.Offer) bool { return !o.Configured && (configured || o.Problem != nil) })
	cfg := a.loader().Empty()
	cfg.Secrets, cfg.Stream = secrets, nil // Redis has a check of its own
	for _, o := range offers {
		if o.Model != nil {
			cfg.Agents = append(cfg.Agents, agentos.Agent{Name: "doctor " + o.Name, Model: o.Model, Steps: 1, Retries: agentos.NoRetries})
		}
	}
	findings := make([]finding, len(offers))
	err := a.open(ctx, cfg, func(rt *agentos.Runtime) error {
		var wg sync.WaitGroup
		for i, o := range offers {
			wg.Go(func() {
				detail, err := tryModel(ctx, rt, o)
				findings[i] = found("model "+o.Name, detail, err)
			})
		}
		wg.Wait()
		return nil
	})
	if err != nil {
		findings = nil
	} else if len(offers) == 0 {
		findings = append(findings, found("models", "", config.ErrNoModel))
	}
	state := found("state folder", cfg.Home, err)
	if cfg.Cluster.Open != nil {
		state = found("database", a.loader().DatabaseName()+", with the state folder "+cfg.Home, err)
	}
	return append([]finding{state}, findings...)
}

func tryModel(ctx context.Context, rt *agentos.Runtime, o config.Offer) (string, error) {
	bounded, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer within %s", view.Span(checkTimeout)))
	defer cancel()
	switch {
	case o.Problem != nil:
		return "", o.Problem
	case o.Provider == "script":
		return "plays a script", nil
	case o.Embedder != nil:
		vectors, _, err := o.Embedder.Embed(bounded, []string{"ok"})
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("embeds in %d dimensions", len(vectors[0])), nil
	}
	began := time.Now()
	run, err := rt.Start(ctx, "doctor "+o.Name, "Reply with the one word: ok")
	if err != nil {
		return "", err
	}
	s, err := run.WaitUntil(bounded, func(s agentos.Status) bool { return s.State.Parked() })
	if s.State != journal.Completed {
		_, stopErr := rt.Cancel(ctx, run.ID)
		if stopErr == nil {
			_, stopErr = run.Wait(ctx)
		}
		return "", errors.Join(cmp.Or(context.Cause(bounded), err, errors.New(s.Reason)), stopErr)
	}
	detail := "answered in " + view.Span(time.Since(began)) + " · " + view.Spent(s.Usage)
	if window := o.Model.Info().Window; window > 0 {
		detail += " · window of " + view.Count(int64(window), "token")
	}
	return detail, nil
}
