package cli

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/disk"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal/sqlite"
)

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write the state folder to a new archive, while work goes on",
		Args:  takes(1, 1),
		PreRunE: func(_ *cobra.Command, args []string) error {
			home := a.loader().Empty().Home
			if _, err := os.Lstat(args[0]); err == nil {
				return misuse("%s already exists, and is left as it is", args[0])
			} else if a.remote() == "" && a.loader().DatabaseURL() != "" {
				return agentos.ErrInDatabase
			} else if _, err := os.Stat(filepath.Join(home, sqlite.File)); err != nil && a.remote() == "" {
				return misuse("there is no state to back up in %s: name the folder with --home", home)
			}
			return nil
		},
		RunE: a.onRuns(func(ctx context.Context, c api.Client, args []string) error {
			ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer stop()
			err := disk.WriteWhole(args[0], func(w io.Writer) error {
				if c.Runtime != nil {
					return c.Runtime.Backup(ctx, w)
				}
				body, err := c.Do(ctx, http.MethodGet, "/v1/backup", nil, "")
				if err != nil {
					return err
				}
				defer body.Close()
				return copyChecked(w, body)
			})
			if err == nil {
				a.err.printf("Wrote %s. It holds keys and all that agents have read, so keep it private.\n", view.Plain(args[0]))
			}
			return err
		}),
	}
}

// copyChecked copies an archive, and fails unless its checksum is right: a proxy may hide that it was cut short.
func copyChecked(w io.Writer, archive io.Reader) error {
	content, err := gzip.NewReader(io.TeeReader(archive, w))
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	if err != nil {
		return fmt.Errorf("the backup did not arrive whole: %w", err)
	}
	return nil
}

func (a *app) restoreCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty state folder from a backup, with unfinished runs paused",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.remote() != "" {
				return misuse("a running server cannot be restored: run this on its machine, without --server or AGENTOS_SERVER, before it starts")
			} else if a.loader().DatabaseURL() != "" {
				return agentos.ErrInDatabase
			}
			file, err := os.Open(args[0])
			if err != nil {
				return usageError{err}
			}
			defer file.Close()
			home := a.loader().Empty().Home
			done, err := agentos.Restore(cmd.Context(), home, file)
			if err != nil {
				return err
			}
			a.err.printf("Restored %s as it was at %s UTC.\nTokens revoked and runs forgotten since then are back: revoke and forget them again.\n",
				view.Plain(home), done.Taken.Format(time.DateTime))
			if done.Paused > 0 {
				a.err.printf("Paused %s. Each may have gone on after the backup, and would make those critical calls again.\n"+
					"List them with `%s`, check what each has done since, and then resume or cancel it by its id.\n",
					view.Count(int64(done.Paused), "unfinished run"), view.Plain(a.command("ps")))
			}
			if a.json {
				return printJSON(a.out, done)
			}
			return nil
		},
	}
}
