package engine

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
	"github.com/agentos/agentos/workflow"
)

// An ending is how a generated plan is meant to end.
type ending string

const (
	completes ending = "completes"
	// failsLast has a step fail after all the others, so what it compensates is fixed.
	failsLast ending = "fails last"
	// failsMidway has one fail beside others, which get as far as timing lets them.
	failsMidway ending = "fails midway"
)

// A tipper is the model of every agent step. It makes one critical call, and answers with its prompt.
// If that says "stall", it hangs in between until its step has timed out and is tried again.
type tipper struct{ t *testing.T }

func (tipper) Info() model.Info                       { return model.Info{Name: "tipper"} }
func (m tipper) Open(model.Prompt) model.Conversation { return m }

func (m tipper) Next(ctx context.Context, history []model.Message, _ func(model.Delta)) (model.Reply, error) {
	if err := checkHistory(history); err != nil {
		m.t.Error(err)
	}
	var prompt string
	var called, retried bool
	for _, message := range history {
		if first, _, _ := strings.Cut(message.Text, "\n"); message.Role == model.User && strings.HasPrefix(first, "do ") {
			prompt, called, retried = first, false, false
		}
		called, retried = called || len(message.Calls) > 0, retried || strings.Contains(message.Text, "last attempt failed")
	}
	reply := model.Reply{Message: model.Message{Text: prompt}, Usage: &model.Usage{}}
	switch {
	case !called:
		reply.Message = model.Message{Calls: []model.Call{{Name: "tip_probed", Args: fmt.Appendf(nil, `{"for":%q}`, prompt)}}}
	case strings.HasSuffix(prompt, "stall") && !retried:
		<-ctx.Done()
		return model.Reply{}, ctx.Err()
	}
	return reply, nil
}

// newStep generates a step that may need some earlier ones. Its text differs for each item
// and round, so a call that is seen twice has been repeated.
func newStep(random *rand.Rand, name string, earlier []journal.Step) journal.Step {
	var needs []string
	text, each := "do "+name+" in round {{ round }}", ""
	for _, e := range earlier {
		if random.IntN(3) > 0 {
			continue
		}
		if needs = append(needs, e.Name); e.Agent != "" && e.Each == "" {
			text += " after ({{ steps." + e.Name + ".output }})"
		}
	}
	if random.IntN(3) == 0 {
		text, each = text+" on {{ item }}", []string{"[]", "[1, 2]", `["a", "b", "c"]`, "[1, 2, 3]"}[random.IntN(4)]
	}
	args, critical := `{"for":"`+text+`"}`, []string{"pay", "pay_probed", "tip", "tip_probed"}[random.IntN(4)]
	kinds := []workflow.Step{
		workflow.Agent(name, "tipper", text),
		workflow.Agent(name, "tipper", text+" and stall").Within(3*time.Second, 1),
		workflow.SignOff(name, text),
		workflow.Tool(name, "flaky", args).Within(0, 1),
		workflow.Tool(name, critical, args),
		workflow.Tool(name, critical, args).UndoneBy("refund"),
		workflow.Tool(name, critical, args).UndoneBy("refund"),
	}
	s := kinds[random.IntN(len(kinds))].After(needs...).ForEach(each)
	if each != "" {
		s.Parallel = random.IntN(3)
	}
	if random.IntN(4) == 0 {
		s = s.If([]string{`input == "go"`, `input == "stop"`, "round == 1"}[random.IntN(3)])
	}
	return journal.Step(s)
}

func (s *simulation) newPlan(end ending) plot {
	random := rand.New(rand.NewPCG(s.seed, uint64(len(end))))
	p := plot{model: tipper{s.t}, verdicts: map[string]journal.Verdict{}, def: journal.Definition{Name: "sim", Steps: 9, Tools: []tool.Contract{tool.SignOff().Contract}}}
	for _, name := range slices.Sorted(maps.Keys(simulatedTools)) {
		p.def.Tools = append(p.def.Tools, tool.Contract{Name: name, Effect: simulatedTools[name], Timeout: 100 * time.Millisecond, Input: []byte(`{"type":"object"}`)})
	}
	agent, err := json.Marshal(p.def, journal.JSON)
	if err != nil {
		s.t.Fatal(err)
	}
	p.members, p.def.Members = []journal.Blob{journal.NewBlob(agent)}, map[string]string{}

	var steps []journal.Step
	var names, outputs []string
	for i := range 3 + random.IntN(4) {
		step := newStep(random, fmt.Sprint("s", i), steps)
		if steps, names = append(steps, step), append(names, step.Name); step.Agent != "" { // a crash may lose the output of a critical call
			p.def.Members[step.Name], outputs = p.members[0].Hash, append(outputs, "{{ steps."+step.Name+".output }}")
		}
	}
	if last := &steps[random.IntN(len(steps))]; random.IntN(3) > 0 {
		from := append([]string{last.Name}, last.Needs...)
		last.Repeat = &journal.Repeat{From: from[random.IntN(len(from))], Until: []string{"", "round == 2", "round == 9"}[random.IntN(3)], Max: 2}
	}
	if end != completes {
		ways := []workflow.Step{workflow.Tool("failing", "broken", "{}").Within(0, 2), workflow.SignOff("failing", "no")}
		if end == failsMidway {
			late := workflow.Tool("late", "tip_slow", `{"for":"too late"}`).Within(linger, 2).UndoneBy("refund") // it succeeds after its step's timeout
			if names = names[:random.IntN(2)]; s.seed%3 == 0 {
				steps, names = append(steps, journal.Step(late)), append(names, late.Name)
			}
		}
		failing := ways[s.seed%uint64(len(ways))]
		// It also needs a step that is never skipped, so that it always runs.
		steps = append(steps, journal.Step(workflow.Tool("always", "tip", "{}").UndoneBy("refund")), journal.Step(failing.After(append(names, "always")...)))
		p.verdicts["failing"] = journal.Reject
	}
	p.def.Plan = &journal.Plan{Steps: steps, Output: "gave " + strings.Join(outputs, ", ")}
	return p
}

// A result is what must not depend on crashes.
type result struct {
	State             journal.State
	Output            string
	Effects, Children map[string]int // the latter by step
}

// conduct plays a workflow's plot, and checks what must hold of any run.
func (s *simulation) conduct(p plot, meddle func(int, journal.Append) fate) (*world, result) {
	s.t.Helper()
	w, root, events := s.finish(p, meddle)
	for what, n := range w.effects {
		if n != 1 {
			s.t.Errorf("%s happened %d times", what, n)
		}
	}
	s.checkCompensation(w, root, events)
	return w, result{State: root.State, Output: string(root.Output), Effects: w.effects, Children: s.checkChildren(root, events)}
}

// checkChildren checks that the workflow's journal and its children's tell of the same lives. It counts them by step.
func (s *simulation) checkChildren(root journal.Task, events []journal.Event) map[string]int {
	s.t.Helper()
	lives, steps := map[string][]string{}, map[string]int{}
	for _, e := range events {
		child := e.Task
		switch d := e.Data.(type) {
		case journal.StepStarted:
			child = d.Child
			steps[d.Step]++
		case journal.StepEnded:
			child = d.Child
		case journal.StepSettled:
			child = d.Child
		case journal.TaskCreated, journal.TaskEnded:
		default:
			continue
		}
		lives[child] = append(lives[child], fmt.Sprintf("%T", e.Data))
	}
	delete(lives, root.ID)
	for child, life := range lives {
		if got := strings.ReplaceAll(strings.Join(life, " "), "journal.", ""); got != "StepStarted TaskCreated TaskEnded StepEnded StepSettled" {
			s.t.Errorf("the life of child %s was: %s", child, got)
		}
	}
	tasks, err := s.store.Tasks(s.t.Context(), journal.Filter{Run: root.ID})
	if err != nil || len(tasks) != len(lives)+1 || root.Spawned != len(lives) || slices.ContainsFunc(tasks, func(t journal.Task) bool { return !t.State.Ended() }) {
		s.t.Errorf("%d children were started, but the registry has %+v (%v)", len(lives), tasks, err)
	}
	return steps
}

// checkCompensation checks that a failed run takes back each call that is known to have succeeded, newest first,
// and names the step of any other that happened.
func (s *simulation) checkCompensation(w *world, root journal.Task, events []journal.Event) {
	s.t.Helper()
	undo, succeeded := map[string]*journal.Undo{}, map[string]bool{}
	var want []string
	for _, e := range events {
		switch d := e.Data.(type) {
		case journal.StepStarted:
			undo[d.Child] = d.Undo
		case journal.ToolFinished:
			succeeded[e.Task] = d.Outcome == journal.OK
		case journal.StepEnded:
			switch u := undo[d.Child]; {
			case u == nil || root.State != journal.Failed:
			case succeeded[d.Child]:
				want = slices.Insert(want, 0, u.Tool+string(u.Args))
			case slices.Contains(w.actors, d.Child) && !strings.Contains(root.Reason, "step "+u.Step):
				s.t.Errorf("the call of %s happened, and is neither undone nor named in: %s", u.Step, root.Reason)
			}
		}
	}
	var got []string
	if first := slices.IndexFunc(w.order, func(what string) bool { return strings.HasPrefix(what, "refund") }); first >= 0 {
		got = w.order[first:]
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("the effects from the first compensation on (-want +got):\n%s", diff)
	}
}

// TestCrashesInGeneratedPlans crashes each plan from a random append on, at gaps from long to short. The
// crashes are few enough that people, who share the process, get to answer before a step times out.
func TestCrashesInGeneratedPlans(t *testing.T) {
	for end, state := range map[ending]journal.State{completes: journal.Completed, failsLast: journal.Failed, failsMidway: journal.Failed} {
		t.Run(string(end), func(t *testing.T) {
			simulate(t, func(s *simulation, _ plot) {
				p := s.newPlan(end)
				reference, want := s.conduct(p, calm)
				if want.State != state {
					s.t.Errorf("with no crash the run is %s", want.State)
				}
				for _, gap := range []int{reference.appends, 30, 12, 3} {
					random := rand.New(rand.NewPCG(s.seed, uint64(gap)))
					next, left := 1+random.IntN(reference.appends*2/3), 10
					_, got := s.conduct(p, func(n int, _ journal.Append) fate {
						if n < next || left == 0 {
							return survive
						}
						next, left = next+1+random.IntN(2*gap), left-1
						return []fate{dieBefore, dieAfter}[random.IntN(2)]
					})
					if end == failsMidway {
						got.Effects, got.Children = want.Effects, want.Children
					}
					if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
						s.t.Errorf("crashes about every %d appends changed the result:\n%s", gap, diff)
					}
				}
				if s.t.Failed() {
					plan, _ := json.Marshal(p.def.Plan, journal.JSON)
					s.t.Logf("the plan: %s", plan)
				}
			})
		})
	}
}

// A cancel reaches a step just before each of its appends in turn. Whenever its call has succeeded, that is undone.
func TestAStepIsUndoneWhereverItIsCancelled(t *testing.T) {
	simulate(t, func(s *simulation, _ plot) {
		p := s.newPlan(failsLast)
		*p.def.Plan = workflow.Plan(workflow.Tool("tip", "tip", "{}").UndoneBy("refund"), workflow.Tool("failing", "broken", "{}").After("tip"))
		for n, cancelled := 1, true; cancelled; n++ {
			cancelled = false
			seen := 0
			s.conduct(p, func(_ int, a journal.Append) fate {
				if t, _ := s.store.Task(s.t.Context(), a.Task); t.Name == "tip" {
					if seen++; seen == n {
						cancelled = s.store.Append(s.t.Context(), Telling(t, journal.CancelRequested{})...) == nil
					}
				}
				return survive
			})
		}
	})
}
