package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// startFlags are the flags of the commands that start runs.
type startFlags struct {
	model, tenant, branch, priority string
	deadline                        duration
	vars                            []string
	untrusted                       bool
}

func (f *startFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.model, "model", "", "use this `MODEL`: a name from the config, or provider/name")
	cmd.Flags().StringVar(&f.tenant, "tenant", "", "the `TENANT` that the run is for (default: the token's, or default)")
	cmd.Flags().StringVar(&f.branch, "branch", "", "commit the changes to this git `BRANCH`, and not to the working tree")
	cmd.Flags().StringVar(&f.priority, "priority", "", "interactive (the default), batch or housekeeping")
	cmd.Flags().Var(&f.deadline, "deadline", "the result is wanted within this `TIME`, which orders it among other runs")
	cmd.Flags().BoolVar(&f.untrusted, "untrusted", false, "the prompt holds other people's text")
	cmd.Flags().StringArrayVar(&f.vars, "var", nil, "give the policy a value, as `NAME=VALUE`")
}

func parseVars(pairs []string) (map[string]string, error) {
	vars := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, misuse("--var takes NAME=VALUE, not %q", pair)
		}
		vars[name] = value
	}
	return vars, nil
}

// starting runs fn with what it takes to start runs of one agent, and with their config file if that is local.
func (a *app) starting(ctx context.Context, agent string, f startFlags, fn func(c api.Client, run api.NewRun, origin string) error) (err error) {
	run := api.NewRun{Name: agent, Tenant: f.tenant, Branch: f.branch, Priority: journal.Priority(strings.ToLower(f.priority)), Model: f.model}
	run.Untrusted = f.untrusted || tool.Caller(ctx) != ""
	if run.Vars, err = parseVars(f.vars); err != nil {
		return err
	}
	if f.deadline > 0 {
		run.Deadline = time.Now().Add(time.Duration(f.deadline))
	}
	var cfg agentos.Config
	return a.reach(ctx, func() (agentos.Config, error) {
		l := a.loader()
		l.Only, l.Model, run.Model = agent, f.model, ""
		cfg, err = a.load(l)
		return cfg, err
	}, func(c api.Client) error { return fn(c, run, cfg.Origin.File) })
}

// start starts a run, and prints what it has had to start without.
func (a *app) start(ctx context.Context, c api.Client, run api.NewRun) (string, error) {
	s, err := api.Start.Call(ctx, c, run)
	if err != nil {
		return "", err
	}
	c.Known = true
	for e, err := range recorded(ctx, c, s.ID) {
		created, _ := e.Data.(journal.TaskCreated)
		for _, warning := range created.Warnings {
			a.err.printf("%s%s\n", a.err.paint(yellow, "! "), view.Line(warning, 1000))
		}
		return s.ID, err
	}
	return s.ID, nil
}

func (a *app) runCommand() *cobra.Command {
	var start startFlags
	var drive driveFlags
	var key string
	var attached []string
	cmd := &cobra.Command{
		Use:   "run NAME [PROMPT]",
		Short: "Run an agent or a workflow until it ends or waits",
		Long:  "Run an agent or a workflow until it ends or waits. Piped stdin is added to the prompt.",
		Example: `  agentos run ask "why does the build fail?"   # built in, and only reads
  agentos run code "fix it"                    # built in, and edits a private copy
  agentos run assistant "hello"                # one from agentos.yaml; "agentos check" lists them`,
		Args: takes(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("key") && key == "" {
				return misuse("--key is empty, so it would not keep the run from being repeated")
			}
			return a.starting(cmd.Context(), args[0], start, func(c api.Client, run api.NewRun, _ string) (err error) {
				if run.Input, err = a.prompt(args[1:]); err != nil {
					return err
				}
				for _, path := range attached {
					if err := attach(&run, path); err != nil {
						return usageError{err}
					}
				}
				run.Key = key
				id, err := a.start(cmd.Context(), c, run)
				if err != nil {
					return err
				}
				return a.drive(cmd.Context(), c, id, drive)
			})
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "the same `KEY` returns the same run, within a tenant")
	cmd.Flags().StringArrayVar(&attached, "attach", nil, "add an image, a PDF or a text `FILE` to the prompt")
	start.add(cmd)
	drive.add(cmd)
	return cmd
}

// prompt joins the words of the command line and what is piped in.
func (a *app) prompt(words []string) (string, error) {
	prompt := strings.Join(words, " ")
	if !a.in.piped {
		return prompt, nil
	}
	slow := time.AfterFunc(3*time.Second, func() { a.err.printf("Reading the input from stdin, until it is closed.\n") })
	defer slow.Stop()
	piped, err := a.in.all()
	if err != nil {
		return "", fmt.Errorf("read stdin: %w", err)
	}
	if prompt == "" || piped == "" {
		return prompt + piped, nil
	}
	return prompt + "\n\n" + piped, nil
}

// attach adds a file to a run's input if it is text, and to its files otherwise.
func attach(run *api.NewRun, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), agentos.MaxAttached+1))
	if model.FileType(data) == "" && utf8.Valid(data) && !bytes.ContainsRune(data, 0) {
		run.Input += fmt.Sprintf("\n\nThe file %s:\n%s", filepath.Base(path), data)
	} else {
		run.Files = append(run.Files, api.File{Name: filepath.Base(path), Data: data})
	}
	return err
}
