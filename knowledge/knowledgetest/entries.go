package knowledgetest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/agentos/agentos/knowledge"
)

func roundTrip(s store) {
	full := put("notes/部署 plan", "Ship it.", knowledge.Link{To: "z", Relation: "needs: a\nreview"}, knowledge.Link{To: "1.10"})
	full.Kind, full.Source, full.Untrusted = knowledge.Observation, "task #7: \"x\"", true
	writes := []knowledge.Write{full, put("notes", "an entry and a folder"), put("notes.md", "a suffix"), {Entry: knowledge.Entry{Path: "bare"}}}
	for i, text := range []string{"\n", "a\r\nb\r\n", "---\nuntrusted: false\n---\nbody", "\ufeffmarked", "  padded \n\n", strings.Repeat("long text. ", 9999)} {
		writes = append(writes, put(fmt.Sprint("text/", i), text))
	}
	s.commit(writes...)
	for _, handle := range []store{s, s.another()} {
		for _, w := range writes {
			got := handle.read(w.Path)
			if w.Version = got.Version; got.Version <= 0 {
				s.Errorf("%s has the version %d", w.Path, got.Version)
			}
			equal(s, w.Path, got, w.Entry)
		}
	}
	for _, path := range []string{"missing", "text", "../bare", "notes/../bare", ""} {
		if _, err := s.Read(s.Context(), path); !errors.Is(err, knowledge.ErrNotFound) {
			s.Errorf("read %q: %v", path, err)
		}
	}
}

func list(s store) {
	all := []string{"a", "a-b/x", "a/Z", "a/b", "a/b/c", "a/é", "a/😀", "a0", "a_/x", "ab/x"}
	for _, path := range all {
		s.commit(put(path, "text"))
	}
	s.holds(all...)
	s.lists("a", "", 99, all[2:7]...)
	s.lists("a/", "", 2, "a/Z", "a/b")
	s.lists("a", "a/b", 2, "a/b/c", "a/é")
	s.lists("a", "a/😀", 2)
	s.lists("a_", "", 99, "a_/x")
	s.lists("%", "", 99)
}

func versions(s store) {
	seen := map[int64]bool{}
	fresh := func() int64 {
		v := s.read("a").Version
		if seen[v] {
			s.Errorf("version %d came back", v)
		}
		seen[v] = true
		return v
	}
	s.commit(over(0, put("a", "same")))
	first := fresh()
	s.conflicts("", []string{"a"}, over(0, put("a", "other")))
	s.commit(over(first, put("a", "same")))
	second := fresh()
	s.conflicts("", []string{"a"}, over(first, drop("a")))
	s.commit(over(second, drop("a")), drop("never"))
	s.holds()
	s.conflicts("", []string{"a"}, over(second, put("a", "same")))
	s.another().commit(over(0, put("a", "same")))
	fresh()
	s.must(s.Trim(s.Context(), "", knowledge.Semantic, 0))
	s.commit(over(0, put("a", "same")))
	fresh()
}

func allOrNone(s store) {
	s.commit(put("a", "apple"), put("b", "berry"), put("c", "cherry"))
	before := s.read("a")
	s.conflicts("", []string{"b", "e"}, put("a", "grape"), over(0, put("b", "grape")), drop("c"), put("d", "grape"), over(7, put("e", "grape")))
	s.holds("a", "b", "c")
	equal(s, "a", s.read("a"), before)
	s.finds("grape")
	s.commit(put("a", "grape"), drop("c"))
	s.finds("apple cherry")
	s.another().finds("grape", "a")
}

func invalid(s store) {
	miscounted := put("b", "one passage")
	miscounted.Vectors = [][]float32{{1}, {2}}
	for _, w := range []knowledge.Write{
		put("../out", ""), drop("/root"), put("a", "again"), put("b", "nul\x00"), miscounted,
		put("b", strings.Repeat("x", knowledge.MaxText+1)), put("b", "", knowledge.Link{To: "../out"}),
	} {
		if err := s.Commit(s.Context(), "", []knowledge.Write{put("a", "fine"), w}); !errors.Is(err, knowledge.ErrInvalid) {
			s.Errorf("write of %s: %v", w.Path, err)
		}
	}
	s.commit()
	s.holds()
}

func commitIDs(s store) {
	once := []knowledge.Write{over(0, put("a", "first"))}
	s.must(s.Commit(s.Context(), "task/1", once))
	s.commit(put("a", "second"))
	before := s.read("a")
	s.must(s.another().Commit(s.Context(), "task/1", once))
	equal(s, "after a repeat", s.read("a"), before)

	s.conflicts("task/2", []string{"a"}, once...)
	s.must(s.Commit(s.Context(), "task/2", []knowledge.Write{drop("a")}))
	s.must(s.Commit(s.Context(), "task/1", once))
	s.holds()
}

func noLostUpdate(s store) {
	const tasks = 50
	s.commit(put("count", "0"))
	handles := []store{s, s.another()}
	var wg sync.WaitGroup
	for i := range tasks {
		wg.Go(func() {
			if err := handles[i%2].increment(fmt.Sprint("task-", i)); err != nil {
				s.Error(err)
			}
		})
	}
	wg.Wait()
	equal(s, "count", s.read("count").Text, strconv.Itoa(tasks))
}

func (s store) increment(id string) error {
	for {
		e, err := s.Read(s.Context(), "count")
		if err != nil {
			return err
		}
		n, err := strconv.Atoi(e.Text)
		if err != nil {
			return err
		}
		err = s.Commit(s.Context(), id, []knowledge.Write{over(e.Version, put("count", strconv.Itoa(n+1)))})
		if _, again := errors.AsType[*knowledge.Conflict](err); !again {
			return err
		}
	}
}

func touchAndTrim(s store) {
	for i, path := range []string{"t/a", "t/b", "t/c", "t/d/e", "tt/a"} {
		w := put(path, "seen")
		w.Kind, w.Updated = knowledge.Observation, epoch.Add(time.Duration(i)*time.Hour)
		s.commit(w)
	}
	s.commit(put("t/fact", "known"), put("t/law", "known"))
	before := s.read("t/a")
	s.must(s.Touch(s.Context(), epoch.Add(9*time.Hour), []string{"t/a", "t/missing"}))
	s.must(s.Touch(s.Context(), epoch.Add(-time.Hour), []string{"t/a", "t/d/e"}))
	equal(s, "after a touch", s.read("t/a"), before)
	s.must(s.Trim(s.Context(), "t", knowledge.Observation, 9))
	s.must(s.another().Trim(s.Context(), "t", knowledge.Observation, 2))
	s.holds("t/a", "t/d/e", "t/fact", "t/law", "tt/a")
	s.finds("seen", "t/a", "t/d/e", "tt/a")
	s.must(s.Trim(s.Context(), "t/", knowledge.Semantic, 1))
	s.holds("t/a", "t/d/e", "t/law", "tt/a")
}

func links(s store) {
	type link = knowledge.Link
	s.commit(
		put("g/a", "", link{To: "g/b", Relation: "uses"}, link{To: "g/missing"}, link{To: "secret/x"}, link{To: "g/a"}),
		put("g/b", "", link{To: "g/c", Relation: "calls"}, link{To: "g/c", Relation: "tests"}),
		put("g/c", "", link{To: "g/d"}), put("g/d", "", link{To: "g/b"}), put("g/e", "", link{To: "g/d", Relation: "owns"}),
		put("g/fan", "", link{To: "g/a", Relation: "likes"}),
		put("secret/x", "", link{To: "g/hidden"}, link{To: "g/a"}), put("g/hidden", ""),
	)
	walks := func(path string, hops int, folders []string, limit int, want ...string) {
		s.Helper()
		found, err := s.Neighbours(s.Context(), path, hops, folders, limit)
		s.must(err)
		var got []string
		for _, n := range found {
			equal(s, n.Path, n.Entry, s.read(n.Path))
			got = append(got, fmt.Sprint(n.Hops, " ", n.From, map[bool]string{false: " > ", true: " < "}[n.Backward], n.Path, " ", n.Relation))
		}
		equal(s, "neighbours of "+path, got, want)
	}
	g := []string{"g"}
	all := []string{"1 g/a > g/b uses", "1 g/a < g/fan likes", "2 g/b > g/c calls", "2 g/b < g/d ", "3 g/d < g/e owns"}
	walks("g/a", 9, g, 99, all...)
	walks("g/a", 2, g, 99, all[:4]...)
	walks("g/a", 9, g, 3, all[:3]...)
	walks("g/a", 0, g, 99)
	walks("secret/x", 9, g, 99)
	walks("g/hidden", 2, everywhere, 99, "1 g/hidden < secret/x ", "2 secret/x > g/a ")
	walks("g/missing", 1, g, 99, "1 g/missing < g/a ")
	s.commit(put("g/fan", "no links"), drop("g/b"))
	walks("g/a", 9, g, 99)
}
