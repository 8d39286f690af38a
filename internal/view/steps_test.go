package view

import (
	"testing"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

func TestAForkInheritsOnlyWhatCameBeforeIt(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	beside := agentos.Status{Task: journal.Task{ID: "run"}}
	for name, c := range map[string]struct {
		follows string
		step    agentos.Step
		want    bool
	}{
		"an earlier step":              {"run", agentos.Step{Task: "run", Seq: 3, Time: at(9)}, true},
		"a later one at the same time": {"run", agentos.Step{Task: "run", Seq: 7, Time: at(10)}, false},
		"a workflow's earlier child":   {"run", agentos.Step{Task: "child", Seq: 7, Time: at(9)}, true},
		"a workflow's later child":     {"run", agentos.Step{Task: "child", Seq: 3, Time: at(11)}, false},
		"the child that was forked":    {"child", agentos.Step{Task: "child", Seq: 3, Time: at(9)}, true},
		"that child's sibling":         {"child", agentos.Step{Task: "sibling", Seq: 3, Time: at(9)}, false},
		"an unrelated run":             {"other", agentos.Step{Task: "run", Seq: 3, Time: at(9)}, false},
	} {
		fork := agentos.Status{Task: journal.Task{Follows: c.follows, Fork: &journal.Fork{Seq: 6, Time: at(10)}}}
		if past := WithPast(fork, beside, nil, []agentos.Step{c.step}); (len(past) == 1) != c.want {
			t.Errorf("%s: it has %d steps from before", name, len(past))
		}
	}
}
