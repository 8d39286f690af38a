package trigger

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/view"
	"github.com/agentos/agentos/journal"
)

// A notice is what a target gets. Chat hooks give their own meanings to names such as type and channel.
type notice struct {
	// ID is the same on every attempt.
	ID      string              `json:"id"`
	Event   string              `json:"event"`
	Time    time.Time           `json:"time"`
	Text    string              `json:"text"`
	Link    string              `json:"link,omitzero"`
	Run     string              `json:"run"`
	Name    string              `json:"name"`
	Tenant  string              `json:"tenant"`
	State   journal.State       `json:"state"`
	Reason  string              `json:"reason"`
	Request string              `json:"request,omitzero"`
	Kind    journal.RequestKind `json:"kind,omitzero"`
	Tool    string              `json:"tool,omitzero"`
	Role    string              `json:"role,omitzero"`
}

// noticeOf returns what an event says by itself, if it is news for a person.
func noticeOf(e journal.Event) (n notice, ok bool) {
	n = notice{ID: fmt.Sprintf("%s:%d", e.Task, e.Seq), Event: config.Waiting, Time: e.Time, Run: e.Run}
	switch d := e.Data.(type) {
	case journal.ApprovalRequested:
		n.State, n.Reason = journal.Requests{d.Request}.Waiting()
		n.Request, n.Kind, n.Tool, n.Role = d.ID, d.Kind, d.Tool, d.Role
		return n, view.ForPerson(d.Request)
	case journal.ApprovalAnswered:
		n.State, n.Reason, n.Request, n.Role = journal.Escalated, "passed on to "+d.Role, d.Request, d.Role
		return n, d.Role != ""
	case journal.TaskEnded:
		n.Event, n.State, n.Reason = config.Ended, d.State, d.Reason
		return n, e.Task == e.Run
	}
	return n, false
}

// about completes it for its run, and the address of a server if there is one.
func (n notice) about(run journal.Task, base string) notice {
	n.Name, n.Tenant, n.Reason = run.Name, run.Tenant, fmt.Sprintf("%.2000s", n.Reason)
	n.Text = fmt.Sprintf("%s %s %s", inert(n.Name), n.Run, n.State)
	if n.State != journal.Completed {
		n.Text += ": " + inert(n.Reason)
	}
	if base != "" {
		n.Link = strings.TrimSuffix(strings.TrimSuffix(base, "/")+"/runs/"+n.Run+"#"+n.Request, "#")
		n.Text += "\n" + n.Link
	} else {
		n.Text += "\nagentos show " + n.Run
	}
	return n
}

var (
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "@", "\uFF20", "://", ":\u2215\u2215", "](", "] (")
	domain = regexp.MustCompile(`\.(\pL)`)
)

// inert returns text as one line of code that can neither ping nor link. Chat hosts
// find addresses even there, so their marks become others that look alike.
func inert(text string) string {
	return "`" + domain.ReplaceAllString(markup.Replace(view.Line(text, 500)), "\u2024$1") + "`"
}
