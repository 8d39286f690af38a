package journaltest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

func (s *suite) ids(f journal.Filter) string {
	s.Helper()
	var ids []string
	for _, t := range must(s.Tasks(s.Context(), f))(s) {
		ids = append(ids, t.ID)
	}
	return strings.Join(ids, " ")
}

func runOrder(s *suite) {
	s.start("root")
	s.start("other")
	child := appending("child", 0, 0, journal.TaskCreated{})
	child.Events[0].Run = "root"
	s.is(s.Append(s.Context(), child), nil)
	s.is(s.add("root", step), nil)
	s.is(s.add("child", journal.TaskClaimed{}), nil)

	var order []string
	all := s.events(journal.Query{Run: "root"})
	for _, e := range all {
		order = append(order, fmt.Sprint(e.Task, e.Seq))
	}
	equal(s, order, []string{"root1", "root2", "child1", "root3", "child2"})
	equal(s, s.events(journal.Query{Run: "root", After: all[2].Pos}), all[3:])
}

func filters(s *suite) {
	s.start("abc")
	s.start("bcd")
	s.is(s.Append(s.Context(), appending("x%z", 0, 0, journal.TaskCreated{Name: "other", Origin: "file"})), nil)
	s.is(s.add("bcd", journal.TaskParked{State: journal.Blocked, Until: epoch}), nil)

	equal(s, s.ids(journal.Filter{}), "x%z bcd abc")
	equal(s, s.ids(journal.Filter{Limit: 1}), "x%z")
	equal(s, s.ids(journal.Filter{Part: "bc"}), "bcd abc")
	equal(s, s.ids(journal.Filter{Part: "%"}), "x%z")
	equal(s, s.ids(journal.Filter{Name: "other"}), "x%z")
	equal(s, s.ids(journal.Filter{Origin: "file"}), "x%z")
	equal(s, s.ids(journal.Filter{States: []journal.State{journal.Ready, journal.Running}, Tenant: "t"}), "abc")
	equal(s, s.ids(journal.Filter{Due: epoch.Add(-time.Second)}), "")
	equal(s, s.ids(journal.Filter{Due: epoch}), "bcd")
	s.is(s.add("bcd", journal.TimerFired{}), nil)
	equal(s, s.ids(journal.Filter{Due: epoch}), "")
}

func searches(s *suite) {
	long := strings.Repeat("k", 100)
	s.is(s.run("a1", journal.TaskCreated{Name: "Refunds", Key: long, Input: `Say "Héllo" to C:\temp, 100%`}), nil)
	s.is(s.run("b2", journal.TaskCreated{Name: "other", Tenant: "refunds"}), nil)
	for text, want := range map[string]string{
		"rEFUND": "a1", "a1 refunds": "a1", `"héllo" TO c:\t`: "a1", "é": "a1", "%": "a1", long: "a1", "B2": "b2",
		long + "k": "", "_": "", "tenant": "", "refunds a1": "", ".*": "",
	} {
		equal(s, text+": "+s.ids(journal.Filter{Text: text}), text+": "+want)
	}
}

func brief(s *suite) {
	s.start("a")
	s.is(s.add("a", journal.TaskEnded{State: journal.Completed, Output: []byte(`"long"`)}), nil)
	want := must(s.Tasks(s.Context(), journal.Filter{}))(s)
	equal(s, string(want[0].Output), `"long"`)
	want[0].Output = nil
	equal(s, must(s.Tasks(s.Context(), journal.Filter{Brief: true}))(s), want)
}

func overview(s *suite) {
	s.start("a")
	s.start("b")
	s.is(s.add("b", journal.TaskEnded{State: journal.Completed}), nil)
	s.is(s.Append(s.Context(), appending("c", 0, 0, journal.TaskCreated{Origin: "file"})), nil)
	counts := must(s.Census(s.Context()))(s)
	equal(s, []int64{counts[journal.Ready], counts[journal.Running], counts[journal.Blocked], counts[journal.Completed]}, []int64{1, 1, 0, 0})

	s.is(s.Append(s.Context(), appending("d", 0, 0, journal.TaskCreated{Origin: journal.Imported})), nil)
	for all, want := range map[bool]string{false: "c", true: "abc"} {
		events, _, err := s.Feed(s.Context(), journal.FeedQuery{Origin: "file", AllOrigins: all, Types: []string{"task.created"}, Span: 100})
		s.is(err, nil)
		var got []string
		for _, e := range events {
			got = append(got, e.Task)
		}
		equal(s, strings.Join(got, ""), want)
	}
}

func caches(s *suite) {
	s.start("a")
	_, err := s.Checkpoint(s.Context(), "a")
	s.is(err, journal.ErrNotFound)
	blob := journal.NewBlob([]byte(strings.Repeat("\x00\xff", 1<<20)))
	for seq := int64(2); seq < 4; seq++ {
		a := appending("a", seq, 1, step)
		a.Blobs, a.Checkpoint = []journal.Blob{blob, journal.NewBlob(nil)}, []byte{byte(seq)}
		s.is(s.Append(s.Context(), a), nil)
		equal(s, must(s.Checkpoint(s.Context(), "a"))(s), journal.Checkpoint{Seq: seq + 1, Pos: a.Events[0].Pos, State: a.Checkpoint})
	}
	equal(s, slices.Equal(must(s.Blob(s.Context(), blob.Hash))(s), blob.Data), true)
	equal(s, len(must(s.Blob(s.Context(), journal.NewBlob(nil).Hash))(s)), 0)
}

// orRefused lets an append break a rule, but not fail.
func (s *suite) orRefused(err error) {
	s.Helper()
	if !errors.Is(err, journal.ErrIllegal) && !errors.Is(err, journal.ErrAnswer) {
		s.is(err, nil)
	}
}

// rebuild throws seeded events at some tasks, whether or not they are legal,
// and then folds those that were stored.
func rebuild(s *suite) {
	random := rand.New(rand.NewPCG(1, 2))
	spend := func() journal.Spend {
		usage := &model.Usage{Input: random.Int64N(999), Cached: random.Int64N(99), CacheWrite: random.Int64N(9), Output: random.Int64N(99)}
		return []journal.Spend{{Model: "priced", Usage: usage, USD: new(random.Float64())}, {Model: "priced"}, {Model: "free", Usage: usage}, {Model: "silent"}}[random.IntN(4)]
	}
	for i := range 12 {
		id := fmt.Sprint("task", i)
		s.is(s.Append(s.Context(), appending(id, 0, 0, journal.TaskCreated{Name: fmt.Sprint("agent", i%2), Tenant: fmt.Sprint("tenant", i%3)})), nil)
		for range 40 {
			choices := []journal.Payload{
				journal.TaskClaimed{Worker: "w"}, journal.TaskClaimed{Worker: "v"}, step, request, approve, blocked,
				journal.ModelReplied{Spend: spend()}, journal.ModelFailed{Spend: new(spend())}, journal.ModelFailed{}, journal.ModelInterrupted{Spend: spend()},
				journal.PauseRequested{}, journal.ResumeRequested{}, journal.TaskParked{State: journal.Blocked, Until: epoch},
				journal.ModelRequested{Reserve: journal.Amount{Tokens: 1 + random.Int64N(999), USD: random.Float64()}},
			}
			t := s.task(id)
			a := appending(id, t.Seq, t.Epoch, choices[random.IntN(len(choices))])
			a.Events[0].Time = epoch.AddDate(0, 0, random.IntN(3))
			s.orRefused(s.Append(s.Context(), a))
		}
		if i%2 == 0 {
			s.orRefused(s.add(id, journal.TaskEnded{State: journal.Completed, Output: []byte(`"done"`)}))
		}
	}

	var all []journal.Event
	accounts := map[string]journal.Account{}
	for _, stored := range must(s.Tasks(s.Context(), journal.Filter{}))(s) {
		var folded journal.Task
		for _, e := range s.events(journal.Query{Task: stored.ID}) {
			next, postings, err := folded.Admit(journal.Append{Task: e.Task, After: folded.Seq, Epoch: folded.Epoch, Events: []journal.Event{e}})
			s.is(err, nil)
			folded = next
			for _, p := range postings {
				a := accounts[p.Name]
				a.Post(p.Account)
				accounts[p.Name] = a
			}
			all = append(all, e)
		}
		equal(s, stored, folded)
	}
	equal(s, len(sum(all, journal.UsageQuery{By: journal.ByModel})), 3)
	equal(s, accounts[total].Spent.Tokens > 0, true)
	for name, want := range accounts {
		equal(s, s.account(name), want)
	}
	s.sound()
	for _, by := range []journal.Grouping{journal.ByModel, journal.ByAgent, journal.ByTenant, journal.ByDay} {
		equal(s, must(s.Usage(s.Context(), journal.UsageQuery{By: by}))(s), sum(all, journal.UsageQuery{By: by}))
	}
}
