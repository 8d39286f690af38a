// Package cli is the agentos command. It parses, calls the runtime and prints.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/improve"
	"github.com/agentos/agentos/internal/trigger"
	"github.com/agentos/agentos/internal/version"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/tool"
)

// An exit is an exit status, as an error that has nothing more to say.
type exit int

const (
	exitOK      exit = 0 // completed, or the command did what it was asked
	exitFailed  exit = 1 // failed or cancelled
	exitUsage   exit = 2 // bad usage or config
	exitWaiting exit = 3 // waiting for a person
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// usageError marks a mistake in the command line or the config.
type usageError struct{ error }

func misuse(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An app is one invocation: its global flags and its streams.
type app struct {
	file, home, server string
	database           string
	json               bool
	dir                string // stands in for the working folder, if set

	in       *input
	out, err *output
	parsed   bool // the command line was accepted
	warned   sync.Map
}

// Main runs the command line and returns its exit status.
func Main() int {
	a := &app{in: newInput(os.Stdin), out: newOutput(os.Stdout), err: newOutput(os.Stderr)}
	logging.Disable()                                    // the Redis client would repeat its errors on stderr
	who := agentos.Actor{Roles: []string{agentos.Admin}} // whoever can write the state folder can do anything to it
	if u, err := user.Current(); err == nil {
		who.Name = u.Username
	}
	ctx := tool.Within(agentos.As(context.Background(), who), os.Getenv("AGENTOS_TASK"))
	cmd, err := a.root().ExecuteContextC(ctx)
	if a.out.failure != nil {
		err = fmt.Errorf("write the output: %w", a.out.failure)
	}
	if code, ok := errors.AsType[exit](err); ok || err == nil {
		return int(code)
	}
	a.complain(err)
	if !a.parsed {
		a.err.printf("See `%s --help`.\n", cmd.CommandPath())
	}
	if _, misused := errors.AsType[usageError](err); misused || !a.parsed || errors.Is(err, agentos.ErrInvalid) || errors.Is(err, agentos.ErrForbidden) {
		return int(exitUsage)
	}
	return int(exitFailed)
}

func (a *app) complain(err error) {
	a.err.printf("%s %s\n", a.err.paint(red, "agentos:"), view.Plain(strings.TrimSpace(err.Error())))
}

// synonyms are what other programs call these commands.
var synonyms = map[string][]string{
	"init": {"new", "setup"}, "check": {"validate", "lint", "agents"}, "run": {"start", "exec", "ask", "code"}, "resume": {"continue", "retry"},
	"cancel": {"kill"}, "reject": {"deny"}, "ps": {"list", "status", "runs"}, "show": {"inspect", "describe", "status"},
	"usage": {"cost"}, "serve": {"console", "ui"}, "forget": {"rm", "delete"},
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "agentos",
		Short: "Run LLM agents that survive crashes and wait for people",
		Long: `Run LLM agents that survive crashes and wait for people.

To begin, try "agentos demo", which needs no key, and then "agentos init".

Exit status: 0 done, 1 failed or cancelled, 2 bad usage or config, 3 waiting for a person.`,
		Version:          version.Current(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { a.parsed = true },
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&a.file, "file", "f", "", "the config `FILE` (default: the nearest "+config.Name+")")
	flags.StringVar(&a.home, "home", "", "the state `FOLDER` (default: $AGENTOS_HOME, or the user's state folder)")
	flags.StringVar(&a.database, "database", "", "keep runs in the PostgreSQL at this `URL` (default: $AGENTOS_DATABASE)")
	flags.StringVar(&a.server, "server", "", "be a client of the server at this `URL`, with $AGENTOS_TOKEN (default: $AGENTOS_SERVER)")
	flags.BoolVar(&a.json, "json", false, "print JSON")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, c := range commands {
			c.GroupID, c.SuggestFor = title, synonyms[c.Name()]
			root.AddCommand(c)
		}
	}
	group("Set up", a.demoCommand(), a.initCommand(), a.checkCommand(), a.modelsCommand(), a.doctorCommand(), a.loginCommand())
	group("Run", a.runCommand(), a.chatCommand(), a.resumeCommand(), a.sendCommand(), a.pauseCommand(), a.cancelCommand(), a.undoCommand())
	group("Answer", append(a.verdictCommands(), a.callbackCommand())...)
	group("Look", a.psCommand(), a.showCommand(), a.logsCommand(), a.diffCommand(), a.usageCommand(), a.memoryCommand())
	group("Serve", a.serveCommand(), a.mcpCommand(), a.acpCommand(), a.tokenCommand(), a.backupCommand(), a.restoreCommand(), a.migrateCommand())
	group("Improve", a.whyCommand(), a.replayCommand(), a.forkCommand(), a.compareCommand(), a.exportCommand(), a.importCommand(), a.evalCommand(), a.improveCommand())
	group("Govern", a.policyCommand(), a.stopCommand(), a.identityCommand(), a.auditCommand(), a.forgetCommand())
	root.AddCommand(&cobra.Command{Use: "version", Hidden: true, Args: takes(0, 0), Run: func(*cobra.Command, []string) {
		a.out.printf("agentos version %s\n", root.Version)
	}})
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = func(_ *cobra.Command, topic []string) error { _, _, err := root.Find(topic); return err }
	a.complete(root)
	return root
}

// takes checks the number of arguments, and shows the usage line if it is wrong.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

func (a *app) loader() config.Loader {
	return config.Loader{Home: a.home, Database: a.database, Warn: a.warn}
}

// warn says each thing once, however often a config is read.
func (a *app) warn(err error) {
	if _, said := a.warned.LoadOrStore(err.Error(), true); !said {
		a.complain(err)
	}
}

// configPath returns the config file that the command line names or finds.
func (a *app) configPath() (string, error) {
	if a.file != "" {
		return a.file, nil
	}
	return config.Find(cmp.Or(a.dir, "."))
}

// absolute returns a path as a task's origin has it.
func absolute(path string) string {
	abs, _ := filepath.Abs(path) // reading the file fails too
	return abs
}

// bare reads the config for its memory and its controls.
func (a *app) bare() (cfg agentos.Config, _ error) {
	path, err := a.configPath()
	if err == nil {
		cfg, err = a.loader().Bare(path)
	}
	if err != nil {
		return cfg, usageError{err}
	}
	return cfg, nil
}

// origin returns the config file to which a search of this workspace's runs keeps. A server's are all one workspace's.
func (a *app) origin() string {
	if path, err := a.configPath(); err == nil && a.remote() == "" {
		return absolute(path)
	}
	return ""
}

// load reads the config. A built-in agent takes nothing from one that was merely found.
func (a *app) load(l config.Loader) (cfg agentos.Config, err error) {
	path, err := a.configPath()
	if a.file == "" && config.IsBuiltin(l.Only) {
		if err == nil {
			a.err.printf("%s\n", a.err.paint(dim, "The built-in "+l.Only+" ignores "+view.Plain(path)+" unless -f names it."))
		}
		cfg, err = l.Builtin(cmp.Or(a.dir, "."))
	} else if err == nil {
		cfg, err = l.Load(path)
	}
	if err != nil {
		return cfg, usageError{err}
	}
	return cfg, nil
}

// remote returns the address of the server that commands go to, if there is one.
func (a *app) remote() string { return cmp.Or(a.server, os.Getenv("AGENTOS_SERVER")) }

// client reaches the server that [app.remote] names.
func (a *app) client() api.Client {
	return api.Client{URL: a.remote(), Token: strings.TrimSpace(os.Getenv("AGENTOS_TOKEN"))}
}

// reach runs fn on the server, if there is one, and otherwise on the config that load returns.
func (a *app) reach(ctx context.Context, load func() (agentos.Config, error), fn func(api.Client) error) error {
	if a.remote() != "" {
		return fn(a.client())
	}
	cfg, err := load()
	if err != nil {
		return err
	}
	return a.open(ctx, cfg, func(rt *agentos.Runtime) error { return fn(api.Client{Runtime: rt}) })
}

// open runs fn on a runtime that drives nothing until it is waited on, so that
// progress can be shown from the first event.
func (a *app) open(ctx context.Context, cfg agentos.Config, fn func(*agentos.Runtime) error) error {
	cfg.Detached = true
	improve.Carry(a.loader(), &cfg)
	rt, err := agentos.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer func() {
		if err := rt.Close(); errors.Is(err, agentos.ErrRetention) { // otherwise, all that was reported is already on disk
			a.complain(err)
		}
	}()
	flush, err := trigger.NotifyOwn(ctx, rt.Store(), a.loader(), a.warn)
	if err != nil {
		return err
	}
	defer flush()
	if x := exporter(a.warn); x != nil {
		flush, err := x.TraceOwn(ctx, rt.Store(), a.warn)
		if err != nil {
			return err
		}
		defer flush()
	}
	return fn(rt)
}

func (a *app) empty() (agentos.Config, error) { return a.loader().Empty(), nil }

// onRuns makes a command that needs no config: each run remembers its own.
func (a *app) onRuns(fn func(ctx context.Context, c api.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.reach(cmd.Context(), a.empty, func(c api.Client) error { return fn(cmd.Context(), c, args) })
	}
}

// command spells a command line that acts on the same state folder.
func (a *app) command(words string) string {
	switch {
	case a.server != "":
		return "agentos --server " + shellWord(a.server) + " " + words
	case a.database != "": // the URL may hold a password
		return "agentos --database URL " + words
	case a.home == "":
		return "agentos " + words
	}
	return "agentos --home " + shellWord(a.home) + " " + words
}
