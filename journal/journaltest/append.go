package journaltest

import (
	"fmt"
	"sync"

	"github.com/agentos/agentos/journal"
)

var (
	step    = journal.ModelRequested{Step: 1, Model: "m"}
	blocked = journal.TaskParked{State: journal.Blocked, Reason: "waits"}
	request = journal.ApprovalRequested{Request: journal.Request{ID: "a-1", Kind: journal.Permission, Call: "c1", Tool: "pay", Args: []byte(`{"n":1}`)}}
	approve = journal.ApprovalAnswered{Request: "a-1", Verdict: journal.Approve}
)

func roundTrip(s *suite) {
	a := appending("a", 0, 0, journal.TaskCreated{Name: "agent", Input: "a\x00 \"é\" 部署", Vars: map[string]string{"k": "v"}},
		journal.TaskClaimed{Worker: "w"}, step, request, journal.TaskEnded{State: journal.Completed, Output: []byte(`{"ok":true}`)})
	a.Events[2].Cause = 2
	s.is(s.Append(s.Context(), a), nil)
	s.is(s.Close(), nil)
	s.Store = s.open()

	all := s.events(journal.Query{Task: "a"})
	equal(s, all, a.Events)
	for i, e := range all {
		equal(s, fmt.Sprint(e.Seq, e.Task, e.Run, e.Agent), fmt.Sprint(int64(i+1), "a", "a", "agent"))
	}
	equal(s, s.events(journal.Query{Task: "a", After: all[0].Pos, Limit: 2}), all[1:3])
	equal(s, string(s.task("a").Output), `{"ok":true}`)
	_, err := s.Task(s.Context(), "b")
	s.is(err, journal.ErrNotFound)
}

func conflicts(s *suite) {
	s.start("a")
	s.is(s.Append(s.Context(), appending("a", 1, 1, step)), journal.ErrConflict)
	s.is(s.Append(s.Context(), appending("a", 3, 1, step)), journal.ErrConflict)
	s.is(s.Append(s.Context(), appending("a", journal.Anywhere, 1, step)), journal.ErrConflict)
	s.is(s.Append(s.Context(), appending("a", 0, 0, journal.TaskCreated{})), journal.ErrConflict)
	s.is(s.tell("b", journal.PauseRequested{}), journal.ErrNotFound)
	equal(s, s.task("a").Seq, 2)
}

func fencing(s *suite) {
	s.start("a")
	s.is(s.open().Append(s.Context(), appending("a", 2, 1, journal.TaskClaimed{Worker: "new"})), nil)
	s.is(s.Append(s.Context(), appending("a", 2, 1, step)), journal.ErrFenced)
	s.is(s.Append(s.Context(), appending("a", 3, 1, step)), journal.ErrFenced)
	s.is(s.Append(s.Context(), appending("a", 3, 2, step)), nil)
	equal(s, s.task("a").Owner, "new")
}

func wakeUps(s *suite) {
	s.start("a")
	s.is(s.add("a", request), nil)
	s.is(s.open().Append(s.Context(), appending("a", journal.Anywhere, 0, approve)), nil)
	s.is(s.Append(s.Context(), appending("a", 3, 1, blocked)), journal.ErrConflict)

	s.is(s.add("a", request, blocked), nil)
	equal(s, s.task("a").State, journal.Blocked)
	s.is(s.tell("a", approve), nil)
	equal(s, s.task("a").State, journal.Ready)
}

func answeredOnce(s *suite) {
	s.start("a")
	s.is(s.add("a", request, blocked), nil)
	var wg sync.WaitGroup
	errs := make([]error, 4)
	for i := range errs {
		store := s.open()
		wg.Go(func() { errs[i] = store.Append(s.Context(), appending("a", journal.Anywhere, 0, approve)) })
	}
	wg.Wait()
	recorded := 0
	for _, err := range errs {
		if err == nil {
			recorded++
		} else {
			s.is(err, journal.ErrAnswer)
		}
	}
	equal(s, recorded, 1)
}

func illegal(s *suite) {
	s.is(s.Append(s.Context(), appending("a", 0, 0, step)), journal.ErrIllegal)
	s.start("a")
	s.is(s.add("a"), journal.ErrIllegal)
	s.is(s.add("a", journal.ModelDelta{Text: "transient"}), journal.ErrIllegal)
	s.is(s.add("a", blocked, step), journal.ErrIllegal)
	s.is(s.add("a", blocked, journal.TaskClaimed{}), journal.ErrIllegal)
	equal(s, s.task("a").State, journal.Running)
	s.is(s.add("a", journal.TaskEnded{State: journal.Failed}), nil)
	s.is(s.tell("a", journal.MessageReceived{Text: "late"}), journal.ErrEnded)
}

func atomicity(s *suite) {
	s.start("a")
	s.start("b")
	good := appending("a", 2, 1, step)
	good.Blobs = []journal.Blob{journal.NewBlob([]byte("x"))}
	s.is(s.Append(s.Context(), good, appending("b", 1, 1, step)), journal.ErrConflict)
	equal(s, len(s.events(journal.Query{Task: "a"})), 2)
	_, err := s.Blob(s.Context(), good.Blobs[0].Hash)
	s.is(err, journal.ErrNotFound)

	s.is(s.Append(s.Context(), good, appending("b", 2, 1, step)), nil)
	equal(s, s.task("a").Seq+s.task("b").Seq, 6)

	s.is(s.add("a", ended), nil)
	late := []journal.Append{appending("a", journal.Anywhere, 0, journal.PauseRequested{}), appending("b", journal.Anywhere, 0, journal.CancelRequested{By: "me"})}
	s.is(s.Append(s.Context(), late...), journal.ErrEnded)
	late[0].Spare, late[1].Spare = true, true
	s.is(s.Append(s.Context(), late...), nil)
	s.is(s.Append(s.Context(), late[0]), nil)
	equal(s, s.task("a").Seq, 4)
	equal(s, s.events(journal.Query{Task: "b"})[3].Data, journal.Payload(journal.CancelRequested{By: "me"}))
	s.sound()
}

func keys(s *suite) {
	create := func(id, tenant, key string) error {
		return s.Append(s.Context(), appending(id, 0, 0, journal.TaskCreated{Tenant: tenant, Key: key}))
	}
	s.is(create("a", "one", "k"), nil)
	s.is(create("b", "one", "k"), journal.ErrDuplicate)
	s.is(create("b", "two", "k"), nil)
	s.is(create("c", "one", ""), nil)
	s.is(create("d", "one", ""), nil)
	equal(s, s.ids(journal.Filter{Tenant: "one", Key: "k"}), "a")
}

func watching(s *suite) {
	changes := make(chan journal.Change, 16)
	s.Watch(func(c journal.Change) { changes <- c })
	s.start("a")
	equal(s, <-changes, journal.Change{Task: "a", Run: "a", Own: true})
	s.is(s.tell("a", journal.PauseRequested{}), nil)
	equal(s, <-changes, journal.Change{Task: "a", Run: "a"})
	s.is(s.open().Append(s.Context(), appending("a", journal.Anywhere, 0, journal.CancelRequested{})), nil)
	equal(s, <-changes, journal.Change{Task: "a", Run: "a"})
}

func liveness(s *suite) {
	other := s.open()
	name, mine := must(other.Worker(s.Context()))(s), must(s.Worker(s.Context()))(s)
	alive := func(worker string) bool { return must(s.Alive(s.Context(), worker))(s) }
	equal(s, []bool{name == mine, alive(name), alive(mine), alive("never")}, []bool{false, true, true, false})
	s.is(other.Close(), nil)
	equal(s, alive(name), false)
}

func contention(s *suite) {
	const stores, writers, each = 3, 8, 20
	s.start("shared")
	var wg sync.WaitGroup
	for i := range stores {
		store := s.open()
		for j := range writers {
			wg.Go(func() {
				id := fmt.Sprint("t", i, "x", j)
				err := store.Append(s.Context(), appending(id, 0, 0, journal.TaskCreated{}, journal.TaskClaimed{}))
				for n := int64(0); n < each && err == nil; n++ {
					err = store.Append(s.Context(), appending(id, 2+n, 1, step), appending("shared", journal.Anywhere, 0, journal.MessageReceived{}))
				}
				if err != nil {
					s.Error(err)
				}
			})
		}
	}
	wg.Wait()
	events := s.events(journal.Query{Task: "shared"})
	equal(s, len(events), 2+stores*writers*each)
	for i, e := range events {
		equal(s, e.Seq, int64(i+1))
	}
	s.sound()
}
