//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	token   = "a-token-for-benchmarks"
	clients = 64
)

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}

// A site is a folder with a config and a state folder.
type site string

func newSite(name, modelURL, instructions string) site {
	s := site(filepath.Join(*dir, name))
	check(os.MkdirAll(string(s), 0o700))
	config := fmt.Sprintf("models:\n  main: {provider: openai, model: m, base_url: %q}\nagents:\n  a: {model: main, instructions: %q, tools: [read_file]}\n", modelURL, instructions)
	check(os.WriteFile(filepath.Join(string(s), "agentos.yaml"), []byte(config), 0o600))
	return s
}

func (s site) home() string { return filepath.Join(string(s), "state") }

func (s site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), *binary, args...)
	cmd.Dir, cmd.Env = string(s), []string{"AGENTOS_HOME=" + s.home(), "AGENTOS_TOKEN=" + token, "OPENAI_API_KEY=unused"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

type server struct {
	*exec.Cmd
	url string
}

// serve returns once the server has answered a request.
func (s site) serve(flags ...string) server {
	cmd := s.command(append(flags, "serve", "--listen=127.0.0.1:0")...)
	stderr := bufio.NewReader(must(cmd.StderrPipe()))
	check(cmd.Start())
	for said := ""; ; {
		line, err := stderr.ReadString('\n')
		if said += line; err != nil {
			log.Panicf("the server did not start: %s", said)
		}
		if strings.HasPrefix(line, "AgentOS serves") {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // it ends with the server
			up := server{cmd, strings.TrimSpace(line[strings.LastIndex(line, " "):])}
			up.get("/healthz")
			return up
		}
	}
}

// stop returns the CPU time that the server has used.
func (s server) stop(signal os.Signal) time.Duration {
	check(s.Process.Signal(signal))
	_ = s.Wait() // a kill is an error
	return (s.ProcessState.UserTime() + s.ProcessState.SystemTime()).Round(time.Millisecond)
}

// peak returns the most memory that it has had resident, in MB.
func (s server) peak() int { return s.memory("VmHWM") }

func (s server) memory(field string) int {
	var kib int
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid)))), field+":")
	must(fmt.Sscan(rest, &kib))
	return kib * 1024 / 1e6
}

func (s server) try(method, path, body string) (status int, reply string) {
	request := must(http.NewRequestWithContext(context.Background(), method, s.url+path, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := web.Do(request)
	check(err)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

func (s server) do(method, path, body string) string {
	status, reply := s.try(method, path, body)
	if status != http.StatusOK {
		log.Panicf("%s %s: %d: %s", method, path, status, reply)
	}
	return reply
}

func (s server) get(path string) string { return s.do(http.MethodGet, path, "") }

func (s server) start(runs int) {
	var group errgroup.Group
	group.SetLimit(clients)
	for range runs {
		group.Go(func() error {
			s.do(http.MethodPost, "/v1/runs", `{"name": "a", "input": "Read the notes."}`)
			return nil
		})
	}
	check(group.Wait())
}
