//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

// A round is some faults on a new site, and then a check of all that happened there.
type round struct {
	*site
	random *rand.Rand
	volume volume // if it is on one
	lanes  []*lane
	// commands takes the requests that lanes want to have answered by the command approve.
	commands chan command
	// startup is how long a server took to start. Delays are measured in it, so that they suit any machine.
	startup time.Duration
	lives   []*life
	tally   tally
	// complaints counts the replies and requests that speak of a full disk.
	complaints atomic.Int64
}

type command struct {
	request      string
	acknowledged chan bool
}

// A life is the time of a process that was killed.
type life struct {
	command  string
	from, to time.Time
	// phases says where the tasks were that it had in hand.
	phases map[string]bool
}

// A tally counts by table and row.
type tally map[string]map[string]int

func (t tally) add(table, row string, n int) {
	if t[table] == nil {
		t[table] = map[string]int{}
	}
	t[table][row] += n
}

func (t tally) print() {
	for _, table := range slices.Sorted(maps.Keys(t)) {
		rows := slices.SortedFunc(maps.Keys(t[table]), func(a, b string) int { return cmp.Or(t[table][b]-t[table][a], cmp.Compare(a, b)) })
		for i, row := range rows {
			rows[i] = fmt.Sprint(t[table][row], " ", row)
		}
		fmt.Printf("  %s: %s\n", table, strings.Join(rows, ", "))
	}
}

// A trial is rounds of one fault, until so many of one row of the table of faults have been counted.
type trial struct {
	name, counted  string
	want, perRound int
	onVolume       bool
	fault          func(*round)
}

const (
	faults = "faults"
	hits   = "hit work in hand"
)

func (t trial) run() {
	total, random := tally{}, rand.New(rand.NewPCG(*seed, 0))
	for n, told := 1, 0; total[faults][t.counted] < t.want; n++ {
		before, folder := total[faults][t.counted], emptied(t.name)
		r := &round{random: random, commands: make(chan command, lanes), tally: total}
		if t.onVolume {
			r.volume = newVolume(filepath.Join(folder, "disk"))
		}
		r.site = newSite(folder, "")
		system("sync", "-f", r.work)
		r.play(t)
		if r.close(); t.onVolume {
			r.volume.unmount()
		}
		check(os.RemoveAll(folder))
		if done := total[faults][t.counted]; done == before && t.want-done >= t.perRound {
			violated("none of %d faults %s", t.perRound, t.counted)
		} else if 10*done/t.want > told {
			told = 10 * done / t.want
			fmt.Printf("  after %d rounds, %d %s\n", n, done, t.counted)
		}
	}
	total.print()
}

func (r *round) play(t trial) {
	r.startup = r.timeStartup()
	var working sync.WaitGroup
	var over atomic.Bool
	jobs := make([][]*job, lanes)
	for i := range lanes {
		l := newLane(r.site, i, r.random)
		l.excused = func(reason string) bool {
			// The model repeats a write that finds no room, until a breaker stops it.
			if t.name == "disk" && (isFull(reason) || strings.Contains(reason, "the same result")) {
				r.complaints.Add(1)
				return true
			}
			return strings.Contains(reason, "times with no progress")
		}
		l.elsewhere = func(request string) bool {
			c := command{request, make(chan bool, 1)}
			r.commands <- c
			return <-c.acknowledged
		}
		r.lanes = append(r.lanes, l)
		working.Go(func() {
			for !over.Load() {
				jobs[i] = append(jobs[i], l.work())
			}
		})
	}
	for range min(t.perRound, t.want-r.tally[faults][t.counted]) {
		t.fault(r)
	}
	over.Store(true)
	server := r.open()
	r.await("the last fault", working.Wait)
	for _, j := range slices.Concat(jobs...) {
		r.review(j)
	}
	r.shut(server)
	r.run(*binary, "audit")
	r.git("fsck", "--no-dangling")
	for line := range strings.Lines(r.git("status", "--porcelain", "--untracked-files=all")) {
		if !slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(strings.TrimSpace(line), "/"+name) }) || !strings.HasPrefix(line, "?? core/") {
			violated("the workspace has a change that no job should have made: %s", line)
		}
	}
	r.count()
}

func (r *round) timeStartup() time.Duration {
	began := time.Now()
	server := r.open()
	defer r.shut(server)
	return time.Since(began)
}

// await lets the lanes get somewhere with no more faults.
func (r *round) await(since string, wait func()) {
	done := make(chan struct{})
	go func() { wait(); close(done) }()
	for timeout := time.After(2 * time.Minute); ; {
		select {
		case c := <-r.commands:
			c.acknowledged <- false
		case <-timeout:
			violated("runs have not ended two minutes after %s:\n%s", since, r.run(*binary, "ps"))
		case <-done:
			return
		}
	}
}

// review holds a job's journal to all that was reported of it, and finds the kills that hit it.
func (r *round) review(j *job) {
	if now := r.lanes[0].insist(http.MethodPost, "/v1/runs", must(json.Marshal(j.request()))); now.ID != j.id || now.State != j.outcome() {
		violated("%s had ended, and its key now gives run %s, which is %s", j, now.ID, now.State)
	}
	r.checkEffects(j)
	claimed, last := map[string]time.Time{}, map[string]string{}
	for e, text := range r.events(j.id, "now") {
		j.saw(e, text)
		delete(j.seen, e.Pos)
		switch p := e.Data.(type) {
		case journal.TaskClaimed:
			// A task that is claimed twice in a row was in the hands of a process that died.
			if at := slices.IndexFunc(r.lives, func(l *life) bool {
				return claimed[e.Task].After(l.from) && claimed[e.Task].Before(l.to) && e.Time.After(l.to)
			}); at >= 0 {
				r.lives[at].phases[string(j.kind)+" "+last[e.Task]] = true
			}
			claimed[e.Task] = e.Time
		case journal.TaskParked, journal.TaskEnded:
			delete(claimed, e.Task)
		case journal.ApprovalAnswered:
			delete(j.answered, p.Request)
		}
		last[e.Task] = e.Data.Type().Name
		if call, ok := e.Data.(journal.ToolStarted); ok && slices.Contains(j.critical(), call.Tool) {
			last[e.Task] += " (critical)"
		}
		if isFull(text) {
			r.tally.add("events that tell of a full disk", last[e.Task], 1)
		}
	}
	for _, text := range j.seen {
		violated("an event of %s was reported, and is lost: %s", j, text)
	}
	for request, acknowledged := range j.answered {
		if acknowledged {
			violated("the answer to %s of %s was acknowledged, and is lost", request, j)
		}
	}
	r.tally.add("runs", string(j.kind), 1)
}

// count enters the round in the tally. A kill can hit several tasks, and so count in several rows of a table.
func (r *round) count() {
	for _, l := range r.lanes {
		for kind, n := range l.asked {
			r.tally.add("requests", string(kind), n)
		}
	}
	for _, l := range r.lives {
		if len(l.phases) == 0 {
			r.tally.add(faults, "hit none", 1)
			continue
		}
		r.tally.add(faults, hits, 1)
		r.tally.add("hits by command", l.command, 1)
		rows := map[[2]string]bool{}
		for phase := range l.phases {
			kind, event, _ := strings.Cut(phase, " ")
			rows[[2]string{"hits by job", kind}], rows[[2]string{"hits by the task's last event", event}] = true, true
		}
		for row := range rows {
			r.tally.add(row[0], row[1], 1)
		}
	}
}
