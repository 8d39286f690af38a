package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/sqlite"
)

const (
	offeredRuns  = 50
	completeWait = time.Second
)

// complete teaches the shell every command's arguments and flags. A completion only reads, and one that fails offers nothing.
func (a *app) complete(root *cobra.Command) {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	folders := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	agents := offer(a.names(func(n config.Names) []string { return n.Agents }))
	runnable, requests := offer(a.runnable), offer(a.requestIDs)
	runs, unfinished := offer(a.runIDs(nil)), offer(a.runIDs(journal.Unfinished))
	// By command, and then by position.
	arguments := map[string][]cobra.CompletionFunc{
		"run": {runnable}, "chat": {runnable}, "acp": {runnable}, "improve": {agents},
		"approve": {requests}, "reject": {requests}, "revise": {requests}, "escalate": {requests},
		"resume": {unfinished}, "send": {unfinished}, "pause": {unfinished}, "cancel": {unfinished},
		"show": {runs}, "logs": {runs}, "diff": {runs}, "undo": {runs}, "why": {runs}, "replay": {runs}, "fork": {runs}, "export": {runs},
		"compare": {runs, runs}, "audit": {runs}, "forget": {runs}, "eval add": {runs}, "policy explain": {runs},
		"backup": {files}, "restore": {files}, "import": {files}, "eval": {files}, "policy diff": {files}, "memory add": {files},
		"policy try": {agents, offer(a.names(func(n config.Names) []string { return n.Tools }))},
		"login":      {offer(a.names(func(n config.Names) []string { return n.Servers }))},
		"models":     {offer(a.names(func(n config.Names) []string { return n.Providers }))},
	}
	// By a flag's name, or else by the word that stands for its value in the help.
	values := map[string]cobra.CompletionFunc{
		"FILE": files, "FOLDER": folders, "MODEL": a.modelNames, "AGENT": runnable, "ID": runs, "agent": runnable,
		"priority":   oneOf(journal.Interactive, journal.Batch, journal.Housekeeping),
		"by":         oneOf(journal.ByModel, journal.ByAgent, journal.ByTenant, journal.ByDay),
		"role":       oneOf(agentos.Viewer, agentos.Operator, agentos.Admin),
		"log-format": oneOf("text", "json"),
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	var teach func(*cobra.Command)
	teach = func(cmd *cobra.Command) {
		if each := arguments[strings.TrimPrefix(cmd.CommandPath(), root.Name()+" ")]; each != nil {
			cmd.ValidArgsFunction = byPosition(each, strings.ContainsAny(cmd.Use, "….")) // the usage line says whether they repeat
		}
		for _, flags := range []*pflag.FlagSet{cmd.Flags(), cmd.PersistentFlags()} {
			flags.VisitAll(func(f *pflag.Flag) {
				word, _ := pflag.UnquoteUsage(f)
				if values[f.Name] != nil {
					word = f.Name
				}
				if values[word] != nil {
					_ = cmd.RegisterFlagCompletionFunc(f.Name, values[word]) // the flag exists
				}
			})
		}
		for _, sub := range cmd.Commands() {
			teach(sub)
		}
	}
	teach(root)
}

func byPosition(each []cobra.CompletionFunc, repeats bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(each) && !repeats {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[min(len(args), len(each)-1)](cmd, args, typed)
	}
}

// A source lists words that may complete what was typed, each with a description after a tab if it has one.
type source func(ctx context.Context, typed string) []string

func offer(list source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completeWait)
		defer cancel()
		words := slices.DeleteFunc(list(ctx, typed), func(word string) bool { return !strings.HasPrefix(word, typed) })
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func oneOf[T ~string](choices ...T) cobra.CompletionFunc {
	return offer(func(context.Context, string) (words []string) {
		for _, c := range choices {
			words = append(words, string(c))
		}
		return words
	})
}

func (a *app) names(pick func(config.Names) []string) source {
	return func(context.Context, string) []string {
		path, _ := a.configPath() // the built-in agents need none
		names, _ := config.NamesIn(path)
		return pick(names)
	}
}

func (a *app) runnable(ctx context.Context, typed string) (words []string) {
	if a.remote() == "" {
		return a.names(func(n config.Names) []string { return append(n.Agents, n.Workflows...) })(ctx, typed)
	}
	for _, o := range peek(ctx, a, api.Offers.Call, api.Nothing{}) {
		words = append(words, described(o.Name, o.Description))
	}
	return words
}

// modelNames offers the config's models and the providers, and after a provider's slash its catalogue.
func (a *app) modelNames(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	words, directive := offer(a.names(func(n config.Names) []string {
		for _, provider := range n.Providers {
			n.Models = append(n.Models, provider+"/")
		}
		if provider, _, ok := strings.Cut(typed, "/"); ok {
			n.Models = nil
			offers, _ := config.Catalogue(provider)
			for _, o := range offers {
				n.Models = append(n.Models, o.Name)
			}
		}
		return n.Models
	}))(cmd, args, typed)
	if len(words) == 1 && strings.HasSuffix(words[0], "/") {
		directive |= cobra.ShellCompDirectiveNoSpace
	}
	return words, directive
}

func (a *app) runIDs(states []journal.State) source {
	return func(ctx context.Context, typed string) (words []string) {
		for _, s := range peek(ctx, a, api.Runs.Call, api.Search{States: states, Text: typed, Limit: offeredRuns}).Runs {
			words = append(words, described(s.ID, s.Name+", "+string(s.State)+": "+s.Title))
		}
		return words
	}
}

func (a *app) requestIDs(ctx context.Context, typed string) (words []string) {
	for _, t := range peek(ctx, a, api.Inbox.Call, api.Search{Text: view.TaskOf(typed), Limit: offeredRuns}).Tasks {
		for _, r := range t.Requests {
			words = append(words, described(r.ID, t.Name+" "+t.Reason))
		}
	}
	return words
}

func described(word, description string) string {
	return cobra.CompletionWithDesc(view.Line(word, 200), view.Line(description, 72))
}

// peek asks the server, or a journal that is already in the state folder. It leaves a PostgreSQL alone, since to open one may set it up.
func peek[In, Out any](ctx context.Context, a *app, call func(context.Context, api.Client, In) (Out, error), in In) (out Out) {
	if a.remote() != "" {
		out, _ = call(ctx, a.client(), in)
		return out
	}
	l := a.loader()
	home := l.Empty().Home
	if _, err := os.Stat(filepath.Join(home, sqlite.File)); err != nil || l.DatabaseURL() != "" {
		return out
	}
	if rt, err := agentos.Open(ctx, agentos.Config{Home: home, Detached: true}); err == nil {
		defer rt.Close()
		out, _ = call(ctx, api.Client{Runtime: rt}, in)
	}
	return out
}
