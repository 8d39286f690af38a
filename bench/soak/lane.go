//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

const lanes = 4

// A lane is a client that does one job after another, on files of its own, and checks all that it is told.
type lane struct {
	*site
	number int
	random *rand.Rand
	// excused reports whether the faults of this part explain an error, or a task that is stuck.
	excused func(reason string) bool
	// elsewhere may answer a request by other means than HTTP, and reports whether that was acknowledged.
	elsewhere func(request string) bool
	jobs      atomic.Int64
	asked     map[journal.RequestKind]int

	mu sync.Mutex
	// landed is the text of the last job that was reported as landed, and landing that of one that may be landing now.
	landed, landing string
}

func newLane(s *site, number int, random *rand.Rand) *lane {
	return &lane{
		site: s, number: number, random: rand.New(rand.NewPCG(random.Uint64(), 0)), asked: map[journal.RequestKind]int{},
		excused: func(string) bool { return false },
	}
}

func (l *lane) folder() string { return fmt.Sprint("core/", l.number) }

// work takes a new job to its end.
func (l *lane) work() *job {
	j := &job{kind: mix[l.random.IntN(len(mix))], folder: l.folder(), answered: map[string]bool{}, seen: map[int64]string{}}
	j.name, j.refused = fmt.Sprintf("%s-%d-%d", j.kind, l.number, l.jobs.Add(1)), l.random.IntN(6) == 0 && j.kind != agent && j.kind != branch
	if j.kind == branch {
		j.folder = onBranch
	}
	j.id = l.insist(http.MethodPost, "/v1/runs", must(json.Marshal(j.request()))).ID
	// Half of the streams are dropped part of the way.
	for patience := 1 + l.random.IntN(12) + 1000*l.random.IntN(2); ; {
		left := patience
		for e, text := range l.events(j.id, "rest") {
			if j.saw(e, text); left == 0 {
				break
			}
			left--
		}
		now := l.insist(http.MethodGet, "/v1/runs/"+j.id+"?until=rest", nil)
		if now.State.Ended() {
			l.ended(j, now)
			return j
		}
		for _, request := range now.Requests[:min(1, len(now.Requests))] {
			l.answer(j, request)
		}
	}
}

// saw holds an event to what was reported at its position before.
func (j *job) saw(e journal.Event, text string) {
	if before, ok := j.seen[e.Pos]; ok && before != text {
		violated("an event of %s was reported as\n%sand is now\n%s", j, before, text)
	}
	j.seen[e.Pos] = text
}

// insist repeats a request about a run until it is answered.
func (l *lane) insist(method, path string, body []byte) (now status) {
	for {
		code, reply := l.try(method, path, body)
		if code == http.StatusOK {
			check(json.Unmarshal(reply, &now))
			return now
		}
		l.bear(method+" "+path, code, reply)
	}
}

// bear lets a failed request pass if the part's faults explain it.
func (l *lane) bear(what string, code int, reply []byte) {
	if gone := code == 0 || code == http.StatusServiceUnavailable; !l.excused(string(reply)) && (!gone || l.elsewhere == nil) {
		violated("%s: %d: %s", what, code, reply)
	}
	time.Sleep(2 * time.Millisecond)
}

type decision struct {
	Verdict  journal.Verdict `json:"verdict"`
	Approval string          `json:"approval"`
	Happened bool            `json:"happened,omitzero"`
	Retry    bool            `json:"retry,omitzero"`
}

// answer tries once to do what a careful person would.
func (l *lane) answer(j *job, r journal.Request) {
	before, again := j.answered[r.ID]
	if before {
		violated("the answer to %s of %s was acknowledged, and it is open again", r.ID, j)
	} else if j.answered[r.ID] = false; !again {
		l.asked[r.Kind]++
	}
	d := decision{Verdict: journal.Approve, Approval: r.ID}
	switch {
	case r.Kind == journal.Stuck && l.excused(r.Reason):
	case r.Kind == journal.InDoubt && l.elsewhere != nil:
		time.Sleep(200 * time.Millisecond) // the tool's processes outlive a kill for a moment
		d.Happened = l.made(j, r.Tool) > 0
		d.Retry = !d.Happened
	case r.Kind == journal.Permission || r.Kind == journal.Commit:
		if r.Tool != "" && l.made(j, r.Tool) > 0 {
			violated("%s of %s has taken effect, and waits for approval", r.Tool, j)
		}
		if j.refused {
			d.Verdict = journal.Reject
		} else if j.lands() {
			l.expect(l.landed, j.text())
		}
	default:
		violated("%s asks %s: %s", j, r.Kind, r.Reason)
	}
	if d == (decision{Verdict: journal.Approve, Approval: r.ID}) && l.elsewhere != nil && l.random.IntN(6) == 0 {
		j.answered[r.ID] = l.elsewhere(r.ID)
		return
	}
	code, reply := l.try(http.MethodPost, "/v1/runs/"+j.id+"/decision", must(json.Marshal(d)))
	if j.answered[r.ID] = code == http.StatusOK; code != http.StatusOK && code != http.StatusConflict {
		l.bear("the answer to "+r.ID, code, reply)
	}
}

func (l *lane) ended(j *job, end status) {
	if end.State != j.outcome() {
		violated("%s is %s: %s", j, end.State, end.Reason)
	}
	if j.lands() {
		l.expect(j.text(), j.text())
	}
	l.checkEffects(j)
	l.mounted.RLock()
	defer l.mounted.RUnlock()
	l.checkFiles()
}

func (l *lane) expect(landed, landing string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.landed, l.landing = landed, landing
}

// checkFiles holds each file to the last landing, or to one that is approved and not yet reported. It reports whether they differ.
func (l *lane) checkFiles() (halfway bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var texts []string
	for _, name := range files {
		text := readOrEmpty(filepath.Join(l.site.work, l.folder(), name))
		if texts = append(texts, text); text != l.landed && text != l.landing {
			first := func(text string) string { return strings.SplitN(text, "\n", 2)[0] }
			violated("%s/%s has %d bytes of %.40q, not all of %q or %q", l.folder(), name, len(text), first(text), first(l.landed), first(l.landing))
		}
	}
	return len(slices.Compact(texts)) > 1
}
