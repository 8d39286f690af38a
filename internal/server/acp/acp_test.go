package acp

import (
	"context"
	raw "encoding/json"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/agentostest"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/script"
	"github.com/agentos/agentos/tool/fetch"
)

// A desk is an editor on a runtime with one agent.
type desk struct {
	testing.TB
	ctx    context.Context
	client api.Client
	conn   *sdk.Connection
	said   strings.Builder
}

func newDesk(t testing.TB, m model.Model) *desk {
	h := agentostest.New(t, agentos.Config{Agents: []agentos.Agent{{Name: "a"}}, Detached: true}, m)
	d := &desk{TB: t, ctx: agentos.As(t.Context(), agentos.Actor{Roles: []string{agentos.Admin}}), client: api.Client{Runtime: h.Runtime}}
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	var serving sync.WaitGroup
	serving.Go(func() {
		Serve(d.ctx, func(_ context.Context, _ string, fn func(api.Client, api.NewRun) error) error {
			return fn(d.client, api.NewRun{Name: "a"})
		}, in, out)
	})
	t.Cleanup(func() { serving.Wait(); in.Close(); out.Close() })
	d.conn = sdk.NewConnection(d.hear, toServer, fromServer)
	d.conn.SetLogger(slog.New(slog.DiscardHandler))
	return d
}

func (d *desk) hear(_ context.Context, _ string, params raw.RawMessage) (any, *sdk.RequestError) {
	var n sdk.SessionNotification
	if raw.Unmarshal(params, &n) == nil && n.Update.AgentMessageChunk != nil {
		d.said.WriteString(n.Update.AgentMessageChunk.Content.Text.Text)
	} else if n.Update.AgentThoughtChunk != nil {
		d.said.WriteString("(" + n.Update.AgentThoughtChunk.Content.Text.Text + ")")
	}
	return nil, nil
}

// turn takes the first turn of a new session.
func (d *desk) turn(dir string, prompt ...sdk.ContentBlock) string {
	d.said.Reset()
	s, err := sdk.SendRequest[sdk.NewSessionResponse](d.conn, d.ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: dir, McpServers: []sdk.McpServer{}})
	if err == nil {
		err = d.conn.SendRequestNoResult(d.ctx, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: s.SessionId, Prompt: prompt})
	}
	if err != nil {
		d.Fatal(err)
	}
	d.close(s.SessionId)
	return d.said.String()
}

func (d *desk) close(id sdk.SessionId) {
	if err := d.conn.SendRequestNoResult(d.ctx, sdk.AgentMethodSessionClose, sdk.CloseSessionRequest{SessionId: id}); err != nil {
		d.Fatal(err)
	}
}

func TestPromptNamesFilesFromTheFolder(t *testing.T) {
	d := newDesk(t, script.New(script.Say("Seen.").After("see\nsrc/a b.go#L1")))
	dir := t.TempDir()
	if said := d.turn(dir, sdk.TextBlock("see"), sdk.ResourceLinkBlock("a", "file://"+dir+"/src/a%20b.go#L1")); said != "Seen." {
		t.Errorf("it said %q", said)
	}
}

func TestAnEditorSeesAFetchAsOne(t *testing.T) {
	if name := fetch.New(fetch.Config{}).Name; kinds[name] != sdk.ToolKindFetch {
		t.Errorf("%s is of the kind %q", name, kinds[name])
	}
}

func TestRetriedTextIsNeverDoubled(t *testing.T) {
	const void = "\n\n[The reply above was cut off, and does not count.]\n\n"
	for _, c := range []struct{ attempts, whole, want string }{
		{"", "One two", "One two"},
		{"~hm|One", "One two", "(hm)One two"},
		{"One| t;On|e two", "One two", "One two"},
		{"One| t;One| 2", "One 2", "One t" + void + "One 2"},
		{"One two;One", "One", "One two" + void + "One"},
	} {
		var out strings.Builder
		in, _ := io.Pipe()
		conn := sdk.NewAgentSideConnection(nil, &out, in)
		conn.SetLogger(slog.New(slog.DiscardHandler))
		telling := (&session{life: t.Context(), conn: conn}).tell(agentos.Status{})
		for attempt := range strings.SplitSeq(c.attempts, ";") {
			telling.converse(journal.ModelRequested{}, false)
			for piece := range strings.SplitSeq(attempt, "|") {
				text, thought := strings.CutPrefix(piece, "~")
				telling.converse(journal.ModelDelta{Text: text, Reasoning: thought}, false)
			}
		}
		telling.converse(journal.ModelReplied{Message: model.Message{Text: c.whole}}, false)
		in.Close()
		var d desk
		for line := range strings.Lines(out.String()) {
			var m struct{ Params raw.RawMessage }
			_ = raw.Unmarshal([]byte(line), &m)
			_, _ = d.hear(t.Context(), "", m.Params)
		}
		if d.said.String() != c.want {
			t.Errorf("%q gave %q, want %q", c.attempts, &d.said, c.want)
		}
	}
}

func BenchmarkOverhead(b *testing.B) {
	b.Run("acp", func(b *testing.B) {
		d, dir := newDesk(b, script.New(script.Say("Done."))), b.TempDir()
		for b.Loop() {
			if said := d.turn(dir, sdk.TextBlock("go")); said != "Done." {
				b.Fatal(said)
			}
		}
	})
	b.Run("api", func(b *testing.B) {
		d := newDesk(b, script.New(script.Say("Done.")))
		for b.Loop() {
			run, err := api.Start.Call(d.ctx, d.client, api.NewRun{Name: "a", Input: "go"})
			for _, failure := range api.Events.All(d.ctx, d.client, api.Tail{Watch: api.Watch{ID: run.ID, Until: api.Rest}}) {
				if err != nil || failure != nil {
					b.Fatal(err, failure)
				}
			}
		}
	})
}
