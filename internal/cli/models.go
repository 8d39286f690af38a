package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/journal"
)

// survey returns the models on offer here, with or without a config.
func (a *app) survey() ([]config.Offer, []string, error) {
	path, err := a.configPath()
	if err != nil && !errors.Is(err, config.ErrNone) {
		return nil, nil, usageError{err}
	}
	offers, secrets, err := a.loader().Survey(path)
	if err != nil {
		return nil, nil, usageError{err}
	}
	return offers, secrets, nil
}

func (a *app) modelsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "models [PROVIDER]",
		Short: "List the models that can be used here, or a provider's catalogue",
		Args:  takes(0, 1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			var offers []config.Offer
			if len(args) == 0 {
				offers, _, err = a.survey()
			} else if offers, err = config.Catalogue(args[0]); err != nil {
				err = usageError{err}
			}
			if err != nil {
				return err
			}
			return a.printModels(offers, len(args) == 0)
		},
	}
}

func (a *app) printModels(offers []config.Offer, withStatus bool) error {
	type price struct {
		Input       float64 `json:"input"`
		CachedInput float64 `json:"cached_input"`
		CacheWrite  float64 `json:"cache_write"`
		Output      float64 `json:"output"`
	}
	type entry struct {
		Name     string `json:"name"`
		Provider string `json:"provider"`
		Model    string `json:"model"`
		Window   int    `json:"context_window,omitzero"`
		Price    *price `json:"price"`
		Problem  string `json:"problem,omitzero"`
	}
	var entries []entry
	rows := [][]string{{"NAME", "WINDOW", "$/M IN", "CACHED", "OUT", ""}}
	for _, o := range offers {
		e := entry{Name: o.Name, Provider: o.Provider, Model: o.Info.Name, Window: o.Window}
		row := []string{line(o.Name, 60), "?", "?", "?", "?", ""}
		if o.Window > 0 {
			row[1] = amount(int64(o.Window))
		}
		if p := o.Price; p != nil {
			e.Price = &price{p.Input, p.CachedInput, p.CacheWrite, p.Output}
			for i, usd := range []float64{p.Input, p.CachedInput, p.Output} {
				row[2+i] = strconv.FormatFloat(usd, 'g', 4, 64)
			}
		}
		if o.Problem != nil {
			e.Problem = o.Problem.Error()
			row[5] = a.out.paint(dim, line(e.Problem, 200))
		}
		if missing, ok := errors.AsType[config.KeyError](o.Problem); ok {
			row[5] = a.out.paint(dim, "needs "+missing.Variable)
		} else if o.Problem == nil && withStatus {
			row[5] = a.out.paint(green, "ready")
		}
		entries, rows = append(entries, e), append(rows, row)
	}
	if a.json {
		return printJSON(a.out, entries)
	}
	a.out.printf("%s", a.out.fit(table(rows)))
	if withStatus {
		a.err.printf("Any provider/name works, and ollama/NAME needs no key. `agentos models PROVIDER` lists more.\n")
	}
	return nil
}

// A finding is the result of one of doctor's checks.
type finding struct {
	Check  string `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func found(check, detail string, err error) finding {
	if err != nil {
		return finding{check, false, err.Error()}
	}
	return finding{check, true, detail}
}

// checkTimeout bounds each of doctor's calls.
const checkTimeout = time.Minute

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Test the state folder, and each model with one tiny call",
		Args:  takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			offers, secrets, err := a.survey()
			if err != nil {
				return err
			}
			findings := a.examine(cmd.Context(), offers, secrets)
			if a.json {
				err = printJSON(a.out, findings)
			}
			for _, f := range findings {
				mark := a.out.paint(green, "✓")
				if !f.OK {
					mark, err = a.out.paint(red, "✗"), cmp.Or[error](err, exitFailed)
				}
				if !a.json {
					a.out.printf("%s %s: %s\n", mark, line(f.Check, 80), line(f.Detail, 1000))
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
	cfg.Secrets = secrets
	for _, o := range offers {
		if o.Model != nil {
			cfg.Agents = append(cfg.Agents, agentos.Agent{Name: "doctor " + o.Name, Model: o.Model, Steps: 1, Retries: agentos.NoRetries})
		}
	}
	findings := make([]finding, len(offers))
	err := open(ctx, cfg, func(rt *agentos.Runtime) error {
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
	return append([]finding{found("state folder", cfg.Home, err)}, findings...)
}

func tryModel(ctx context.Context, rt *agentos.Runtime, o config.Offer) (string, error) {
	bounded, cancel := context.WithTimeoutCause(ctx, checkTimeout, fmt.Errorf("no answer within %s", span(checkTimeout)))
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
	detail := "answered in " + span(time.Since(began)) + " · " + spent(s.Usage)
	if window := o.Model.Info().Window; window > 0 {
		detail += " · window of " + count(int64(window), "token")
	}
	return detail, nil
}
