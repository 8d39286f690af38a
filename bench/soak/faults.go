//go:build linux

package main

import (
	"os/exec"
	"syscall"
	"time"
)

func killing() {
	trial{name: "kills", counted: hits, want: *kills, perRound: 250, fault: func(r *round) {
		r.live(func(pid int) int { return pid }) // its children live on, as they would
		r.inspect()
	}}.run()
}

func cutting() {
	trial{name: "power", counted: hits, want: *cuts, perRound: 50, onVolume: true, fault: func(r *round) {
		r.live(func(pid int) int { return -pid })
		r.mounted.Lock()
		defer r.mounted.Unlock()
		r.volume.cut()
		r.inspect()
	}}.run()
}

const filled = "filled the disk"

func filling() {
	trial{name: "disk", counted: filled, want: *fills, perRound: 25, onVolume: true, fault: (*round).starve}.run()
}

// delay is mostly short, and now and then long enough for the longest step.
func (r *round) delay() time.Duration {
	return time.Duration(r.random.ExpFloat64() * float64(r.startup) * []float64{0.3, 0.3, 1, 2}[r.random.IntN(4)])
}

// live starts a process, and at a random moment kills the target that goes with its id.
func (r *round) live(target func(pid int) int) {
	l := &life{command: "serve", from: time.Now(), phases: map[string]bool{}}
	var cmd *exec.Cmd
	select {
	case c := <-r.commands:
		l.command, cmd = "approve", r.process(*binary, "approve", c.request)
		cmd.Stderr = r.log
		check(cmd.Start())
		defer func() { c.acknowledged <- approved(cmd) }()
		time.Sleep(r.startup/2 + r.delay())
	default:
		var address <-chan string
		if cmd, address = r.serve(); r.random.IntN(10) == 0 {
			time.Sleep(time.Duration(r.random.Int64N(int64(r.startup))))
		} else {
			r.announce(<-address)
			r.startup += (time.Since(l.from) - r.startup) / 8
			time.Sleep(r.delay())
		}
	}
	r.announce("")
	check(syscall.Kill(target(cmd.Process.Pid), syscall.SIGKILL))
	if err := cmd.Wait(); cmd.ProcessState.Exited() && (l.command == "serve" || !approved(cmd)) {
		violated("%s ended by itself with %v: see %s", l.command, err, r.log.Name())
	} else if !cmd.ProcessState.Exited() {
		l.to, r.lives = time.Now(), append(r.lives, l)
	}
}

// approved reports whether approve has ended as it does when its run has completed or waits again.
func approved(cmd *exec.Cmd) bool {
	return cmd.ProcessState.ExitCode() == 0 || cmd.ProcessState.ExitCode() == 3
}

// inspect checks the workspace as a fault has left it. A landing that it cut short is finished when its run goes on.
func (r *round) inspect() {
	for _, l := range r.lanes {
		if l.checkFiles() {
			r.tally.add(faults, "left a landing half done until its run went on", 1)
		}
	}
}

// starve fills the disk under a server. Then that is killed, or has to get every lane going again by itself.
func (r *round) starve() {
	server, complaints := r.open(), r.complaints.Load()
	time.Sleep(r.delay())
	free := r.volume.fill(r.random.Int64N(2) * r.random.Int64N(64))
	time.Sleep(r.startup + 2*r.delay())
	r.tally.add(faults, filled, 1)
	if r.random.IntN(3) == 0 {
		r.announce("")
		check(server.Process.Kill())
		_ = server.Wait() // a kill is an error
		r.tally.add(faults, "killed the server meanwhile", 1)
		free()
	} else {
		free()
		r.await("the disk was freed", func() {
			for _, l := range r.lanes {
				for began := l.jobs.Load(); l.jobs.Load() == began; {
					time.Sleep(5 * time.Millisecond)
				}
			}
		})
		r.shut(server) // which deletes the WAL, so that it needs room again
	}
	if r.inspect(); r.complaints.Load() > complaints {
		r.tally.add(faults, "made a request fail or a task escalate", 1)
	}
}
