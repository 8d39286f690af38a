package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/view"
)

func (a *app) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "migrate",
		Short: "Move the state folder's runs and memory into PostgreSQL",
		Long: `Move the state folder's runs, tokens, identity key and memory into the PostgreSQL that
--database or $AGENTOS_DATABASE names. Waiting tasks go on there.

The database must have no runs, and nothing else may be using either. All of it moves or
nothing does, and after a crash it can be run again. Nothing in the folder is deleted, but
from then on it can only be used with a database.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.remote() != "" {
				return misuse("a running server cannot be migrated: stop it, and run this on its machine, without --server or AGENTOS_SERVER")
			} else if a.loader().DatabaseURL() == "" {
				return misuse("name the PostgreSQL to move to, with AGENTOS_DATABASE or --database")
			}
			done, err := a.loader().Migrate(cmd.Context())
			if err != nil {
				return err
			}
			if a.reportMigration(done); a.json {
				return printJSON(a.out, done)
			}
			return nil
		},
	}
}

func (a *app) reportMigration(done config.Migrated) {
	home, database := view.Plain(a.loader().Empty().Home), view.Plain(done.Database)
	if done.Already {
		a.err.printf("%s has already moved to %s.\n", home, database)
	} else {
		a.err.printf("Moved %s to %s: %s and %s, and %s in memory.\n", home, database,
			view.Count(done.Rows["tasks"], "task"), view.Count(done.Rows["events"], "event"), view.Count(done.Memory, "item"))
	}
	a.err.printf("Set AGENTOS_DATABASE for every command and node. Keep each workspace at the same path: its memory and its tasks go by that.\n")
	for _, w := range done.Waiting {
		needs := cmp.Or(w.Origin, "the program that started them")
		if w.Host != "" {
			needs += ", on the host " + w.Host + " (its machine's name, or AGENTOS_HOST)"
		}
		if w.Label != "" {
			needs += ", with " + w.Label + " in AGENTOS_LABELS"
		}
		a.err.printf("  For %s, run %s\n", view.Count(w.Tasks, "unfinished task"), view.Plain(needs))
	}
	a.err.printf("The folder can be a node's --home. It keeps its MCP logins, so other machines need their own `agentos login`.\n" +
		"It also keeps its old databases, which `agentos forget` no longer reaches.\n")
}
