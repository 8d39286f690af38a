//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/journal"
)

// An op is one operation through one interface. It fails unless it has done its job.
type op struct {
	name string
	do   func(*site) error
}

// answered is in the last answer of every run.
const answered = "Line 0 of the notes"

// reads look at one run.
var reads = []op{
	{"lib Status", func(s *site) error { return errOf(s.run.Status(ctx)) }},
	cli("show {id}"), cli("show {part}"), get("/v1/runs/{id}"), a2a("GetTask", `{"id": "{id}"}`, answered),
	{"lib Events", func(s *site) error { return drain(s.run.Events(ctx)) }},
	cli("logs {id}"), get("/v1/runs/{id}/events"), get("/runs/{id}"), get("/runs/{id}/timeline"), get("/runs/{id}/gates"),
	cli("diff {id}"), get("/runs/{id}/changes"), cli("why {id}"), get("/v1/runs/{id}/cause"),
	{"lib Replay", func(s *site) error { return drain(s.run.Replay(ctx)) }},
	cli("replay {id}"), get("/v1/runs/{id}/steps"), get("/runs/{id}/replay"), cli("compare {id} {id}"),
	{"lib Export", func(s *site) error { return drain(s.run.Export(ctx)) }},
	cli("export {id}"), get("/v1/runs/{id}/export"), cli("audit {id}"), cli("fork {id} --at {at}"),
}

// starts each make a whole run.
var starts = []op{
	{"lib Start", func(s *site) error { return s.finish(s.rt.Start(ctx, "a", "Go.")) }},
	cli("run a Go."),
	{"http run", func(s *site) error {
		reply, err := s.request("POST", "/v1/runs", `{"name": "a", "input": "Go."}`, `{"id":"`)
		if err != nil {
			return err
		}
		return errOf(s.request("GET", "/v1/runs/"+strings.SplitN(reply, `"`, 5)[3]+"?until=rest", "", answered))
	}},
	{"cli run --server", func(s *site) error { return cli("run a Go. --server " + s.url).do(s) }},
	post("mcp http", "/mcp", rpc(1, "tools/call", `{"name": "a", "arguments": {"prompt": "Go."}}`), answered),
	stdio("mcp stdio", "mcp", answered,
		"initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}`,
		"tools/call", `{"name": "a", "arguments": {"prompt": "Go."}}`),
	a2a("SendMessage", `{"message": {"messageId": "{new}", "role": "ROLE_USER", "parts": [{"text": "Go."}]}}`, answered),
	a2a("SendStreamingMessage", `{"message": {"messageId": "{new}", "role": "ROLE_USER", "parts": [{"text": "Go."}]}}`, answered),
	post("agui run", "/agui/a", `{"threadId": "{new}", "runId": "{new}", "messages": [{"id": "{new}", "role": "user", "content": "Go."}]}`, answered),
	stdio("acp prompt", "acp a", "end_turn", "initialize", `{"protocolVersion": 1}`, "session/new", `{"cwd": "{work}", "mcpServers": []}`,
		"session/prompt", `{"sessionId": "{session}", "prompt": [{"type": "text", "text": "Go."}]}`),
	post("chat", "/v1/chat/completions", `{"model": "a", "messages": [{"role": "user", "content": "Go."}]}`, answered),
	post("chat streamed", "/v1/chat/completions", `{"model": "a", "stream": true, "messages": [{"role": "user", "content": "Go."}]}`, answered),
}

// threads add a turn to a thread, or read all of it.
var threads = []op{
	{"lib turn", turn},
	cli("send {id} More."),
	a2a("SendMessage", `{"message": {"messageId": "{new}", "contextId": "t", "role": "ROLE_USER", "parts": [{"text": "Go."}]}}`, answered),
	post("agui turn", "/agui/a", `{"threadId": "t", "runId": "{new}", "messages": [{"id": "{new}", "role": "user", "content": "Go."}]}`, answered),
	post("agui catch up", "/agui/a", `{"threadId": "t", "runId": "{new}", "messages": []}`, answered),
	stdio("acp session/load", "acp a", "result", "initialize", `{"protocolVersion": 1}`, "session/load", `{"sessionId": "t", "cwd": "{work}", "mcpServers": []}`),
	{"chat with its history", func(s *site) error {
		said := strings.Repeat(fmt.Sprintf(`{"role": "user", "content": "Go on."}, {"role": "assistant", "content": %q}, `, prose(400)), s.n)
		return errOf(s.request("POST", "/v1/chat/completions", `{"model": "a", "messages": [`+said+`{"role": "user", "content": "Go."}]}`, answered))
	}},
}

// lists look at all runs.
var lists = []op{
	{"lib Runs", func(s *site) error { return errOf(s.rt.Runs(ctx, journal.Filter{Limit: 100})) }},
	cli("ps"), cli("ps --all"), get("/v1/runs"), get("/"), get("/v1/runs?tenant=t7"), get("/v1/runs?state=failed"), get("/v1/runs?name=none"),
	get("/v1/runs?q=none"), get("/inbox"), a2a("ListTasks", "{}", "totalSize"),
	{"lib Usage", func(s *site) error { return errOf(s.rt.Usage(ctx, journal.UsageQuery{By: journal.ByModel})) }},
	cli("usage"), get("/v1/usage?by=tenant"), get("/v1/usage?by=day&tenant=t7"), get("/usage"), cli("why"), get("/failures"), get("/metrics"),
	{"lib Audit", func(s *site) error {
		return errOf(s.rt.Audit(ctx, agentos.AuditQuery{Tenant: "t7"}, func(journal.Entry) error { return nil }))
	}},
}

var memories = []op{
	cli("memory add notes"), cli("memory list"), cli("memory search agreed"), cli("memory search 77"),
	get("/v1/memory"), get("/v1/memory/search?q=77"), get("/memory"),
}

var evals = []op{cli("check"), cli("eval"), cli("eval --rescore last"), cli("eval history"), get("/v1/evals"), get("/evals")}

func errOf[T any](_ T, err error) error { return err }

func drain[T any](all iter.Seq2[T, error]) error {
	for _, err := range all {
		if err != nil {
			return err
		}
	}
	return nil
}

func cli(line string) op {
	return op{"cli " + line, func(s *site) error {
		var said bytes.Buffer
		cmd := s.command(strings.Fields(s.expand(line))...)
		cmd.Stderr = &said
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%w: %s", err, said.Bytes()[max(0, said.Len()-200):])
		}
		return nil
	}}
}

func get(path string) op {
	return op{"GET " + path, func(s *site) error { return errOf(s.request("GET", path, "", "")) }}
}

func post(name, path, body, want string) op {
	return op{name, func(s *site) error { return errOf(s.request("POST", path, body, want)) }}
}

func a2a(method, params, want string) op {
	return post("a2a "+method, "/a2a/a", rpc(1, method, params), want)
}

func rpc(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc": "2.0", "id": %d, "method": %q, "params": %s}`, id, method, params)
}

func (s *site) request(method, path, body, want string) (string, error) {
	request := must(http.NewRequestWithContext(ctx, method, s.url+s.expand(path), strings.NewReader(s.expand(body))))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var reply strings.Builder
	if _, err = io.Copy(&reply, response.Body); response.StatusCode != http.StatusOK || !strings.Contains(reply.String(), want) {
		err = fmt.Errorf("%s: %s", response.Status, reply.String())
	}
	return reply.String(), err
}

// stdio starts a command, and makes calls to it, each a method and its parameters. The last reply must have want.
func stdio(name, line, want string, calls ...string) op {
	return op{name, func(s *site) (err error) {
		cmd := s.command(strings.Fields(line)...)
		in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
		check(cmd.Start())
		var reply, session string
		for i := 0; i < len(calls) && err == nil; i += 2 {
			_, err = fmt.Fprintln(in, rpc(i+1, calls[i], strings.ReplaceAll(s.expand(calls[i+1]), "{session}", session)))
			for reply = ""; err == nil && !strings.Contains(reply, fmt.Sprintf(`"id":%d,`, i+1)); {
				reply, err = out.ReadString('\n')
			}
			_, session, _ = strings.Cut(reply, `"sessionId":"`)
			session, _, _ = strings.Cut(session, `"`)
		}
		if !strings.Contains(reply, want) {
			err = cmp.Or(err, errors.New(reply))
		}
		return errors.Join(err, in.Close(), cmd.Wait())
	}}
}
