package postgres

import (
	"cmp"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/internal/commit"
)

// written is the rows that a transaction adds, by column: each table gets one statement, however large the batch.
type written struct {
	events struct {
		pos, task, root, seq, time, cause []int64
		typ                               []string
		hash, data                        [][]byte
	}
	usage struct {
		pos, task, time                   []int64
		input, cached, cacheWrite, output []*int64
		usd                               []*float64
		model                             []string
	}
	uses struct {
		run  []int64
		hash []string
	}
	blobs       map[string][]byte
	checkpoints map[int64]journal.Checkpoint
	jobs        []river.InsertManyParams
	claims      bool
}

// add gives an append's events the positions after one, and takes in its rows.
func (w *written) add(t *task, a commit.Write, pos *int64) {
	for i := range a.Events {
		*pos++
		e, c := &a.Events[i], &w.events
		e.Pos, t.last = *pos, *pos
		c.pos, c.task, c.root, c.seq = append(c.pos, e.Pos), append(c.task, t.N), append(c.root, t.run), append(c.seq, e.Seq)
		c.time, c.cause, c.typ = append(c.time, e.Time.UnixMicro()), append(c.cause, e.Cause), append(c.typ, e.Data.Type().Name)
		c.hash, c.data = append(c.hash, a.Payloads[i].Hash[:]), append(c.data, a.Payloads[i].Bytes)
		switch e.Data.(type) {
		case journal.ToolStarted:
			t.started = e.Pos
		case journal.TaskClaimed:
			w.claims = true
		}
		if spend, ok := journal.Spent(e.Data); ok {
			w.charge(t.N, e, spend)
		}
	}
	for _, b := range a.Blobs {
		w.blobs[b.Hash] = b.Data
	}
	for _, hash := range a.Uses() {
		w.uses.run, w.uses.hash = append(w.uses.run, t.run), append(w.uses.hash, hash)
	}
	if a.Checkpoint != nil {
		w.checkpoints[t.N] = journal.Checkpoint{Seq: t.Seq, Pos: t.last, State: a.Checkpoint}
	}
	if wakes(&a.Before.Task, &t.Task) {
		w.jobs = append(w.jobs, jobFor(&t.Task))
	}
}

func (w *written) charge(task int64, e *journal.Event, spend journal.Spend) {
	c := &w.usage
	var counts [4]*int64
	var usd *float64
	if u := spend.Usage; u != nil {
		counts, usd = [...]*int64{&u.Input, &u.Cached, &u.CacheWrite, &u.Output}, spend.USD
	}
	c.pos, c.task, c.time, c.model = append(c.pos, e.Pos), append(c.task, task), append(c.time, e.Time.UnixMicro()), append(c.model, spend.Model)
	c.input, c.cached, c.cacheWrite = append(c.input, counts[0]), append(c.cached, counts[1]), append(c.cacheWrite, counts[2])
	c.output, c.usd = append(c.output, counts[3]), append(c.usd, usd)
}

// write returns the statements that store all that has been admitted.
func (t *transaction) write() (*pgx.Batch, error) {
	b := new(pgx.Batch)
	if len(t.events.pos) == 0 {
		return b, nil
	}
	b.Queue("UPDATE head SET n = $1, pos = $2", t.n, t.pos)
	e, u := &t.events, &t.usage
	b.Queue(`INSERT INTO events SELECT pos, task, nullif(root, task), seq, time, cause, type, hash, data
		FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::text[], $8::bytea[], $9::text[])
		w(pos, task, root, seq, time, cause, type, hash, data)`, e.pos, e.task, e.root, e.seq, e.time, e.cause, e.typ, e.hash, e.data)
	if len(u.pos) > 0 {
		b.Queue(`INSERT INTO usage SELECT * FROM unnest($1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::float8[], $9::text[])`,
			u.pos, u.task, u.time, u.input, u.cached, u.cacheWrite, u.output, u.usd, u.model)
	}
	if len(t.uses.run) > 0 {
		b.Queue("INSERT INTO uses SELECT * FROM unnest($1::int8[], $2::text[]) ON CONFLICT DO NOTHING", t.uses.run, t.uses.hash)
	}
	for hash, data := range t.blobs {
		b.Queue("INSERT INTO blobs VALUES ($1, coalesce($2::bytea, '')) ON CONFLICT DO NOTHING", hash, data)
	}
	for task, c := range t.checkpoints {
		b.Queue("INSERT INTO checkpoints VALUES ($1, $2, $3, $4) ON CONFLICT (task) DO UPDATE SET seq = $2, pos = $3, state = $4", task, c.Seq, c.Pos, c.State)
	}
	t.writeAccounts(b)
	return b, t.writeTasks(b)
}

func (t *transaction) writeAccounts(b *pgx.Batch) {
	var names []string
	var tokens, heldTokens []int64
	var usd, heldUSD []float64
	var raises [][]byte
	for name, a := range t.accounts {
		if a.dirty {
			names, raises = append(names, name), append(raises, commit.EncodeRaise(a.Raise))
			tokens, usd, heldTokens, heldUSD = append(tokens, a.Spent.Tokens), append(usd, a.Spent.USD), append(heldTokens, a.Held.Tokens), append(heldUSD, a.Held.USD)
		}
	}
	if len(names) > 0 {
		b.Queue(`INSERT INTO accounts SELECT * FROM unnest($1::text[], $2::int8[], $3::float8[], $4::int8[], $5::float8[], $6::text[])
			ON CONFLICT (name) DO UPDATE SET (tokens, usd, held_tokens, held_usd, raised) =
			(excluded.tokens, excluded.usd, excluded.held_tokens, excluded.held_usd, excluded.raised)`, names, tokens, usd, heldTokens, heldUSD, raises)
	}
}

// taskColumns are those of some tasks: first the ones that change, then the ones that do not.
type taskColumns struct {
	n, until, ended, last []int64
	state, owner          []string
	asking                []bool
	head, doc             [][]byte

	run, thread                          []int64
	id, name, tenant, key, topic, origin []string
}

func (c *taskColumns) add(t *task) error {
	doc, err := t.Encode()
	k := t.Keys()
	c.n, c.until, c.ended, c.last = append(c.n, t.N), append(c.until, k.Until), append(c.ended, k.Ended), append(c.last, t.last)
	c.state, c.owner, c.asking = append(c.state, string(k.State)), append(c.owner, t.Owner), append(c.asking, len(t.Requests) > 0)
	if c.head, c.doc = append(c.head, t.Head[:]), append(c.doc, doc); t.fresh {
		c.run, c.thread, c.id, c.name = append(c.run, t.run), append(c.thread, t.thread), append(c.id, t.ID), append(c.name, k.Name)
		c.tenant, c.key, c.topic, c.origin = append(c.tenant, k.Tenant), append(c.key, k.Key), append(c.topic, t.Topic), append(c.origin, k.Origin)
	}
	return err
}

func (t *transaction) writeTasks(b *pgx.Batch) (err error) {
	var fresh, old taskColumns
	var ended []int64
	for _, task := range t.tasks {
		switch {
		case task.fresh:
			err = cmp.Or(err, fresh.add(task))
		case task.last > 0:
			err = cmp.Or(err, old.add(task))
		}
		if task.last > 0 && task.State.Ended() && task.Follows == "" { // a thread's next turn starts from its checkpoint
			ended = append(ended, task.N)
		}
	}
	const changing = "$1::int8[], $2::int8[], $3::int8[], $4::int8[], $5::text[], $6::text[], $7::bool[], $8::bytea[], $9::text[]"
	if c := fresh; len(c.n) > 0 {
		b.Queue(`INSERT INTO tasks SELECT n, id, run, name, tenant, nullif(key, ''), nullif(topic, ''), origin, CASE WHEN run = n THEN nullif(thread, n) END,
				state, nullif(until, 0), nullif(ended, 0), asking, nullif(owner, ''), last, head, doc
			FROM unnest(`+changing+`, $10::int8[], $11::int8[], $12::text[], $13::text[], $14::text[], $15::text[], $16::text[], $17::text[])
			w(n, until, ended, last, state, owner, asking, head, doc, run, thread, id, name, tenant, key, topic, origin)`,
			c.n, c.until, c.ended, c.last, c.state, c.owner, c.asking, c.head, c.doc, c.run, c.thread, c.id, c.name, c.tenant, c.key, c.topic, c.origin)
	}
	if c := old; len(c.n) > 0 {
		b.Queue(`UPDATE tasks t SET (until, ended, last, state, owner, asking, head, doc) =
				(nullif(w.until, 0), nullif(w.ended, 0), w.last, w.state, nullif(w.owner, ''), w.asking, w.head, w.doc)
			FROM unnest(`+changing+`) w(n, until, ended, last, state, owner, asking, head, doc) WHERE t.n = w.n`,
			c.n, c.until, c.ended, c.last, c.state, c.owner, c.asking, c.head, c.doc)
	}
	if len(ended) > 0 {
		b.Queue("DELETE FROM checkpoints WHERE task = ANY ($1)", ended)
	}
	return err
}
