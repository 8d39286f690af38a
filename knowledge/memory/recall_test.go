package memory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/knowledge"
	"github.com/agentos/agentos/knowledge/memory"
)

type conversation struct {
	Passages []struct {
		ID   string `json:"id"`
		Date string `json:"date"`
		Text string `json:"text"`
	} `json:"passages"`
	Questions []struct {
		Question string   `json:"question"`
		Evidence []string `json:"evidence"`
	} `json:"questions"`
}

// TestRecall stores each passage as one entry, D1:3 at D1/3, with its date on
// the first line. The score is the mean share of a question's evidence in the top 10.
func TestRecall(t *testing.T) {
	var sum, questions float64
	for n := 1; n <= 4; n++ {
		data, err := os.ReadFile(filepath.Join(testenv.Shared(t, "recall"), fmt.Sprintf("conversation-%d.json", n)))
		if err != nil {
			t.Fatal(err)
		}
		var c conversation
		if err := json.Unmarshal(data, &c); err != nil {
			t.Fatal(err)
		}
		var writes []knowledge.Write
		for _, p := range c.Passages {
			writes = append(writes, knowledge.Write{Entry: knowledge.Entry{Path: strings.Replace(p.ID, ":", "/", 1), Text: p.Date + "\n" + p.Text}})
		}
		s := memory.New()
		if err := s.Commit(t.Context(), "", writes); err != nil {
			t.Fatal(err)
		}
		for _, q := range c.Questions {
			found, err := s.Search(t.Context(), knowledge.Query{Folders: []string{""}, Text: q.Question, Limit: 10})
			if err != nil {
				t.Fatal(err)
			}
			for _, id := range q.Evidence {
				if slices.ContainsFunc(found, func(p knowledge.Passage) bool { return strings.Replace(p.Path, "/", ":", 1) == id }) {
					sum += 1 / float64(len(q.Evidence))
				}
			}
			questions++
		}
	}
	t.Logf("recall %.3f over %v questions", sum/questions, questions)
	if !(sum/questions >= 0.78) {
		t.Error("want at least 0.78")
	}
}
