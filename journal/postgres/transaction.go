package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// lockHead begins every write to the journal. Each later statement sees all the commits before.
const lockHead = "SELECT version, n, pos FROM head FOR UPDATE"

// A transaction is the [commit.Tables] of one batch: what that depends on, read at once, as its requests so far have left it.
type transaction struct {
	ctx      context.Context
	tx       pgx.Tx
	running  map[string]*commit.Row
	n, pos   int64
	tasks    map[string]*task
	keys     map[[2]string]bool // by tenant and key
	accounts map[string]*account
	written
}

// A task is a row, with the numbers of its run's root and of its thread's.
type task struct {
	*commit.Row
	run, thread int64
	// last is the Pos of its last event, and started that of its last call, if those are in this transaction.
	last, started int64
	fresh         bool
}

type account struct {
	journal.Account
	dirty bool
}

func newTransaction(ctx context.Context, tx pgx.Tx, running map[string]*commit.Row) *transaction {
	return &transaction{
		ctx: ctx, tx: tx, running: running, tasks: map[string]*task{}, keys: map[[2]string]bool{}, accounts: map[string]*account{},
		written: written{blobs: map[string][]byte{}, checkpoints: map[int64]journal.Checkpoint{}},
	}
}

// read returns the statements that lock the head, and read what a batch is likely to need.
func (t *transaction) read(batch []*commit.Request) *pgx.Batch {
	var ids, tenants, keys []string
	var heads [][]byte
	want := func(id string) {
		if id != "" && t.tasks[id] == nil {
			t.tasks[id], ids, heads = &task{Row: new(commit.Row)}, append(ids, id), append(heads, nil)
			if row := t.running[id]; row != nil {
				heads[len(heads)-1] = row.Head[:]
			}
		}
	}
	for _, r := range batch {
		for _, a := range r.Appends {
			if want(a.Task); len(a.Events) == 0 {
				continue
			}
			if c, ok := a.Events[0].Data.(journal.TaskCreated); ok {
				want(a.Events[0].Run)
				if want(cmp.Or(c.Follows, c.Undoes)); c.Key != "" {
					tenants, keys = append(tenants, c.Tenant), append(keys, c.Key)
				}
			} else if row := t.running[a.Task]; row != nil {
				for _, name := range row.Accounts(journal.Day(a.Events[0].Time)) {
					t.accounts[name] = new(account)
				}
			}
		}
	}
	b := new(pgx.Batch)
	b.Queue(lockHead).QueryRow(func(row pgx.Row) error {
		var version int
		return cmp.Or(row.Scan(&version, &t.n, &t.pos), known(version))
	})
	b.Queue(`SELECT t.id, t.n, t.run, (SELECT coalesce(thread, n) FROM tasks WHERE n = t.run),
			t.head, CASE WHEN w.head IS DISTINCT FROM t.head THEN t.doc END
		FROM unnest($1::text[], $2::bytea[]) w(id, head) JOIN tasks t ON t.id = w.id`, ids, heads).Query(t.scanTasks)
	if len(keys) > 0 {
		b.Queue("SELECT tenant, key FROM unnest($1::text[], $2::text[]) w(tenant, key) JOIN tasks USING (key, tenant)", tenants, keys).Query(func(rows pgx.Rows) error {
			var k [2]string
			_, err := pgx.ForEachRow(rows, []any{&k[0], &k[1]}, func() error { t.keys[k] = true; return nil })
			return err
		})
	}
	if len(t.accounts) > 0 {
		b.Queue(selectAccounts, slices.Collect(maps.Keys(t.accounts))).Query(t.scanAccounts)
	}
	return b
}

func (t *transaction) scanTasks(rows pgx.Rows) error {
	var id string
	var n, run, thread int64
	var head, doc []byte
	_, err := pgx.ForEachRow(rows, []any{&id, &n, &run, &thread, &head, &doc}, func() error {
		task := t.tasks[id]
		if task.run, task.thread = run, thread; doc == nil {
			task.Row = t.running[id]
			return nil
		}
		task.N = n
		copy(task.Head[:], head)
		return json.Unmarshal(doc, &task.Task, journal.JSON)
	})
	return err
}

const selectAccounts = "SELECT name, tokens, usd, held_tokens, held_usd, raised FROM accounts WHERE name = ANY ($1)"

func scanAccount(row pgx.CollectableRow) (p journal.Posting, err error) {
	var raise []byte
	if err = row.Scan(&p.Name, &p.Spent.Tokens, &p.Spent.USD, &p.Held.Tokens, &p.Held.USD, &raise); err == nil {
		p.Raise, err = commit.DecodeRaise(raise)
	}
	return p, err
}

func (t *transaction) scanAccounts(rows pgx.Rows) error {
	found, err := pgx.CollectRows(rows, scanAccount)
	for _, p := range found {
		t.accounts[p.Name].Account = p.Account
	}
	return err
}

func (t *transaction) Row(id string) (*commit.Row, error) {
	if task := t.tasks[id]; task != nil {
		return task.Row, nil
	}
	return new(commit.Row), nil
}

func (t *transaction) Keyed(tenant, key string) (bool, error) {
	return t.keys[[2]string{tenant, key}], nil
}

func (t *transaction) Started(row *commit.Row, after int64) (started bool, _ error) {
	own := t.tasks[row.ID]
	if own == nil {
		return false, nil
	}
	for _, other := range t.tasks {
		if other != own && other.run == own.run && other.N != other.run && other.started > after {
			return true, nil
		}
	}
	err := t.tx.QueryRow(t.ctx, "SELECT true FROM events WHERE root = $1 AND pos > $2 AND type = $3 AND task != $4 LIMIT 1",
		own.run, after, journal.ToolStarted{}.Type().Name, own.N).Scan(&started)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return started, err
}

func (t *transaction) Account(name string) (_ journal.Account, err error) {
	if t.accounts[name] == nil {
		t.accounts[name] = new(account)
		rows, _ := t.tx.Query(t.ctx, selectAccounts, []string{name}) // the rows have its error
		err = t.scanAccounts(rows)
	}
	return t.accounts[name].Account, err
}

// admit takes in a request, unless it breaks a rule.
func (t *transaction) admit(r *commit.Request) error {
	writes, postings, err := r.Admit(t)
	for _, w := range writes {
		task := t.tasks[w.Task]
		if w.After.N = w.Before.N; w.Before.N == 0 {
			t.number(task, w.After)
		}
		task.Row = w.After
		t.add(task, w, &t.pos)
	}
	for i := 0; i < len(postings) && err == nil; i++ {
		p := postings[i]
		_, err = t.Account(p.Name)
		t.accounts[p.Name].Post(p.Account)
		t.accounts[p.Name].dirty = true
	}
	return err
}

// number gives a new task its place.
func (t *transaction) number(task *task, row *commit.Row) {
	t.n++
	row.N, task.fresh, task.run, task.thread = t.n, true, t.n, t.n
	if root := t.tasks[row.Run]; root != nil && root.N != 0 {
		task.run, task.thread = root.N, root.thread
	} else if earlier := t.tasks[cmp.Or(row.Follows, row.Undoes)]; earlier != nil {
		task.thread = earlier.thread
	}
	if row.Key != "" {
		t.keys[[2]string{row.Tenant, row.Key}] = true
	}
}

// maxCached bounds the rows kept of tasks that other workers have since taken.
const maxCached = 1 << 17

// cache keeps the rows of the running tasks that it has written.
func (t *transaction) cache() {
	if len(t.running) > maxCached {
		clear(t.running)
	}
	for id, task := range t.tasks {
		if task.State == journal.Running && task.last > 0 {
			t.running[id] = task.Row
		} else {
			delete(t.running, id)
		}
	}
}
