package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// headline is a run in one line.
func (a *app) headline(o *output, s agentos.Status) string {
	text := o.paint(stateStyle(s.State), string(s.State))
	if s.State != journal.Completed && len(s.Requests) == 0 {
		text += ": " + view.Line(s.Reason, 1000)
	}
	return o.wrap(text + o.paint(dim, fmt.Sprintf(" · %s %s · %s", view.Line(s.Name, 60), s.ID, view.Spent(s.Usage))))
}

// request shows all that a person is asked to decide on, with nothing cut.
func request(o *output, r journal.Request) string {
	mark, name := o.paint(yellow, "? "), o.paint(bold, view.Plain(r.Tool))
	var text string
	switch r.Kind {
	case journal.Question:
		return mark + strings.TrimLeft(indent("  ", r.Reason), " ")
	case journal.Permission:
		if subject, ok := view.SignOff(r); ok {
			text = mark + "needs a sign-off\n" + indent("  ", subject)
			break
		}
		text = mark + name + " needs approval (" + view.Line(r.Reason, 1000) + ")\n" + indent("  ", pretty(r.Args))
	case journal.Callback:
		text = mark + "waits for a callback\n" + indent("  ", r.Reason)
	case journal.InDoubt:
		text = mark + name + " is in doubt, and may have happened: " + view.Line(r.Reason, 2000) + "\n" + indent("  ", pretty(r.Args))
	default:
		text = mark + strings.TrimLeft(indent("  ", r.Reason), " ")
	}
	if c := r.Confidence; c != nil {
		text += "  confidence " + o.paint(bold, view.Share(c.Score)) + "\n"
		for _, part := range c.Parts {
			text += strings.TrimRight(fmt.Sprintf("    %-9s %-7s %s", part.Name, view.Share(part.Value), o.paint(dim, part.Detail)), " ") + "\n"
		}
	}
	if r.Escalated {
		text += "  escalated to " + view.Line(r.Role, 100) + "\n"
	} else if r.Role != "" {
		text += "  needs the role " + view.Line(r.Role, 100) + "\n"
	}
	if !r.Expires.IsZero() {
		text += "  expires " + r.Expires.Local().Format(time.DateTime) + "\n"
	}
	return text
}

// commits reports whether a run waits for leave to land its work.
func commits(s agentos.Status) bool {
	return slices.ContainsFunc(s.Requests, func(r journal.Request) bool { return r.Kind == journal.Commit })
}

// waits says what an unfinished run waits on, and the commands that answer it.
func (a *app) waits(o *output, s agentos.Status) string {
	var text strings.Builder
	offer := func(words, why string) {
		command, remark := "  "+o.paint(cyan, view.Plain(a.command(words))), "  "+o.paint(dim, "# "+why)
		if o.overflows(command + remark) {
			remark = "\n" + o.wrap("  "+remark)
		}
		text.WriteString(command + remark + "\n")
	}
	for _, r := range s.Requests {
		asker, child := view.Child(s, r.ID)
		if child {
			text.WriteString(o.paint(dim, "step "+view.Line(asker.For, 64)) + "\n")
		}
		text.WriteString(request(o, r))
		switch r.Kind {
		case journal.Question:
			offer("approve "+r.ID+" -m ANSWER", "or: send")
		case journal.Permission:
			offer("approve "+r.ID, "or: reject, revise -m TEXT, escalate")
		case journal.InDoubt:
			offer("approve "+r.ID+" --happened", "if it took effect")
			offer("approve "+r.ID+" --retry", "if it did not")
		case journal.Stuck:
			switch {
			case r.Step != "":
				offer("approve "+r.ID, "goes on as it is; or: reject, revise -m TEXT --step NAME")
			case asker.Workflow || asker.Solo:
				offer("approve "+r.ID, "tries again, once the cause is fixed; or: reject, revise -m TEXT --step NAME")
			default:
				offer("approve "+r.ID, "tries again, once the cause is fixed; or: reject, revise -m TEXT, escalate --model NAME")
			}
		case journal.Callback:
			offer("callback "+r.Address+" RESULT", "or: reject, revise -m TEXT")
		case journal.Unsure, journal.Review:
			offer("approve "+r.ID, "lets it stand; or: reject, revise -m TEXT")
		case journal.Commit:
			offer("approve "+r.ID, "lets it land; or: reject, revise -m TEXT, escalate")
		case journal.Limit:
			if r.Budget != nil {
				offer("approve "+r.ID, "raises it to "+r.Budget.Raise(agentos.Amount{}).To.String()+"; or: --usd N, --tokens N, reject")
			} else {
				offer("approve "+r.ID, "grants as much again; or: reject, revise -m TEXT")
			}
		}
	}
	switch files := view.Count(int64(s.Changes.Files), "file"); {
	case s.Changes.Files == 0:
	case !s.Changes.Landed:
		offer("diff "+s.ID, "its changes to "+files+" have not landed")
	case s.Branch != "":
		offer("diff "+s.ID, fmt.Sprintf("%s changed in commit %.12s on %s", files, s.Changes.Commit, view.Plain(s.Branch)))
	default:
		offer("undo "+s.ID, "takes back its changes to "+files)
	}
	switch {
	case !s.Until.IsZero() && !s.Person:
		offer("resume "+s.ID, "can go on from "+s.Until.Local().Format(time.DateTime))
	case s.State == journal.Running && !s.Orphaned && a.remote() != "":
		offer("resume "+s.ID, "follows it: it goes on at the server")
	case s.Paused || s.Orphaned || s.State == journal.Ready:
		offer("resume "+s.ID, "goes on from here")
	}
	return text.String()
}
