package knowledgetest

import (
	"fmt"
	"strings"

	"github.com/agentos/agentos/knowledge"
)

func words(s store) {
	s.commit(put("zh", "明天部署api服务"), put("ja", "サーバーを再起動しました"), put("fr", "Le CAFÉ de la Straße"),
		put("en", "She was running migrations and bought disks"), put("release", "v1.2-rc is out"), put("band", "The Who"))
	for query, want := range map[string]string{
		"部署": "zh", "api": "zh", "ＡＰＩ": "zh", "务": "zh", "サーバー": "ja", "再起動": "ja", "cafe": "fr", "STRASSE": "fr",
		"runs": "en", "migration": "en", "buying": "en", "what's v1.2-rc?": "release", "the who": "band", "who is the runner of disks": "en",
	} {
		s.finds(query, want)
	}
	for _, query := range []string{"", " ", `"`, "NEAR(x y) OR *", "x:y -z ^w {q} 'a' & !b | %_\\", "\x00\xff", strings.Repeat("z", 99999)} {
		s.finds(query)
	}
}

func ranking(s store) {
	s.commit(put("both", "red fox"), put("common", "red hen"), put("rare", "old fox"), put("wordy", "red barn by a long and winding lane"),
		put("zebra", "unrelated"))
	s.finds("red fox", "both", "rare", "common", "wordy")
	s.answers(knowledge.Query{Folders: everywhere, Text: "red fox", Limit: 1}, "both")

	// An answer is found by its question, when their entries are numbered in turn.
	s.commit(put("chat/9", "Which database shall we use?"), put("chat/10", "Postgres."), put("chat/20", "Lunch?"))
	s.finds("database", "chat/9", "chat/10")
	s.finds("postgres", "chat/10", "chat/9")
}

func passages(s store) {
	filler := strings.Repeat("Nothing of note. ", 60)
	w := put("manual", strings.Repeat(filler+"\n\n", 9)+filler+"The valve is blue.\n\n"+filler, knowledge.Link{To: "pump"})
	w.Source, w.Untrusted = "manual.txt", true
	s.commit(w)
	found := s.search(knowledge.Query{Folders: everywhere, Text: "valve", Limit: 3})
	var parts []int
	for _, p := range found {
		want := s.read("manual")
		want.Text = knowledge.Split(w.Text)[p.Part]
		equal(s, "passage", p.Entry, want)
		parts = append(parts, p.Part)
	}
	equal(s, "parts", parts, []int{9, 8, 10})
	s.commit(put("manual", "Short now."))
	s.finds("valve")
}

func isolation(s store) {
	mine := put("a/report", "quarterly budget report")
	mine.Vectors = [][]float32{{1, 1}}
	s.commit(mine, put("a/sub/note", "budget"), put("b/plan", "budget plan for the year"))
	q := knowledge.Query{Folders: []string{"a"}, Text: "quarterly budget", Limit: 5}
	before := s.search(q)
	var flood []knowledge.Write
	for i := range 120 {
		w := put(fmt.Sprint("ab/", i), "quarterly budget")
		w.Vectors = [][]float32{{1, 0}}
		flood = append(flood, w)
	}
	s.commit(append(flood, put("a/passing", "quarterly figures"))...)
	s.commit(drop("a/passing"), put("a/sub/note", "budget"))
	after := s.search(q)
	for i := range min(len(before), len(after)) {
		after[i].Version = before[i].Version
	}
	equal(s, "results beside another folder", after, before)
	s.answers(q, "a/report", "a/sub/note")
	s.answers(knowledge.Query{Folders: []string{"a"}, Vector: []float32{1, 0}, Limit: 5}, "a/report")
	q.Folders = []string{"a/sub", "b/", "a", "a"}
	s.answers(q, "a/report", "a/sub/note", "b/plan")
	q.Folders = nil
	s.answers(q)
}

func vectors(s store) {
	with := func(path, text string, vectors ...[]float32) knowledge.Write {
		w := put(path, text)
		w.Vectors = vectors
		return w
	}
	s.commit(with("car", "automobile", []float32{9, 0, 0}), with("van", "vehicle hire", []float32{1, 1, 0}),
		with("soup", "leek", []float32{-1, 0, 1}), with("zero", "void", []float32{0, 0, 0}),
		with("old", "another model", []float32{1, 0}), put("plain", "vehicle"),
		with("long", strings.Repeat("word ", 300), []float32{0, 0, -1}, []float32{0, -1, 0}))
	q := knowledge.Query{Folders: everywhere, Vector: []float32{1, 0, 0}, Limit: 9}
	s.another().answers(q, "car", "van")
	q.Text = "vehicle"
	s.answers(q, "van", "car", "plain")
	s.commit(put("car", "automobile"), drop("van"))
	s.answers(q, "plain")
	found := s.search(knowledge.Query{Folders: everywhere, Vector: []float32{0, -1, 0}, Limit: 9})
	if len(found) != 1 || found[0].Path != "long" || found[0].Part != 1 {
		s.Errorf("found %v, want the second passage of long", found)
	}
}
