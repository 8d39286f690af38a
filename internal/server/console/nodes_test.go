package console_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/journal/postgres"
)

// A roster is a cluster whose nodes the test chooses.
type roster struct {
	journal.Cluster
	nodes atomic.Pointer[[]journal.Node]
}

func (r *roster) Nodes(context.Context) ([]journal.Node, error) { return *r.nodes.Load(), nil }

func TestNodesShowAboveTheRunsOfACluster(t *testing.T) {
	newSite(t, agentos.Config{}).expect("/", `!id="nodes"`)

	database, r := testenv.Postgres(t), new(roster)
	busy := journal.Node{Worker: "7@web-1/abcdef", Host: "build", Labels: []string{"big", "gpu"}, Running: 3, Slots: 8, Seen: time.Now()}
	odd := journal.Node{Worker: hostile, Host: hostile, Labels: []string{hostile, "<b id=planted>\x1b"}, Running: 1, Slots: 4, Seen: time.Now()}
	r.nodes.Store(&[]journal.Node{busy, odd})
	s := newSite(t, agentos.Config{Cluster: agentos.Cluster{Open: func(ctx context.Context, home string) (_ journal.Cluster, err error) {
		r.Cluster, err = postgres.Open(ctx, database, home)
		return r, err
	}}})
	if _, page := s.do(s.token("tenant", "acme", agentos.Admin), "GET /", ""); strings.Contains(page, `id="nodes"`) {
		t.Errorf("a tenant sees the nodes: %s", page)
	}

	b := s.browse()
	b.signIn(adminToken)
	b.sees("#nodes summary", "2 nodes · 4 of 12 slots in use")
	b.press("#nodes summary")
	for _, cell := range []string{"build", "7@web-1", "gpu", "3 of 8", spelt[:30], `<b id=planted>\u001b`} {
		b.sees("#nodes td", cell)
	}
	odd.Silent = true
	r.nodes.Store(&[]journal.Node{busy, odd})
	b.sees("#nodes summary", "3 of 8 slots in use 1 silent")
	b.sees("#nodes td", "silent")
	b.until(`!document.querySelector("#planted")`)
}
