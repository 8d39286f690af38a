//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const token = "a-token-for-the-soak"

// Each critical tool adds a line to a file that is named after its call, and so keeps a record that AgentOS has no part in.
const config = `
models:
  main: {provider: openai, model: m, base_url: %q}
tools:
  pay:
    command: &record [sh, -c, 'IFS=\" read -r _ _ _ id _; echo >> "$0/$id"', %q]
    probe: [sh, -c, 'IFS=\" read -r _ _ _ id _; test -s "$0/$id"', %[2]q]
  mail: {command: *record}
  refund: {command: *record}
policy:
  - {when: 'tool.name in ["pay", "mail"]', then: allow}
core: [core]
agents:
  clerk: {model: main, tools: [read_file, pay, mail, refund]}
  coder: {model: main, tools: [write_file]}
workflows:
  release:
    steps:
      left:  {agent: coder, prompt: "{{ vars.left }}"}
      right: {agent: coder, prompt: "{{ vars.right }}"}
      agree: {sign_off: "Ship it?", needs: [left, right]}
      ship:  {tool: pay, needs: [agree], args: {id: "{{ vars.id }}"}}
`

// A site is a workspace and a state folder, which faults reach, and the record of effects, which they do not.
type site struct {
	work, home, effects string
	log                 *os.File
	model               *httptest.Server
	// mounted is held for writing while the workspace is away.
	mounted sync.RWMutex

	mu  sync.Mutex
	up  *sync.Cond
	url string // of the server, if one is up
}

// emptied returns a part's folder.
func emptied(part string) string {
	folder := filepath.Join(*dir, part)
	check(os.RemoveAll(folder))
	check(os.MkdirAll(filepath.Join(folder, "disk"), 0o700))
	return folder
}

func newSite(folder, moreConfig string) *site {
	s := &site{
		work: filepath.Join(folder, "disk", "work"), home: filepath.Join(folder, "disk", "state"), effects: filepath.Join(folder, "effects"),
		log: must(os.Create(filepath.Join(folder, "log"))), model: httptest.NewServer(http.HandlerFunc(answer)),
	}
	s.up = sync.NewCond(&s.mu)
	check(os.Mkdir(s.effects, 0o700))
	check(os.MkdirAll(filepath.Join(s.work, onBranch), 0o700))
	for name, text := range map[string]string{
		"agentos.yaml": fmt.Sprintf(config, s.model.URL, s.effects) + moreConfig, "notes.txt": "Buy milk.\n", onBranch + "/" + files[0]: "old\n",
	} {
		check(os.WriteFile(filepath.Join(s.work, name), []byte(text), 0o600))
	}
	s.git("init", "-q")
	s.git("add", ".")
	s.git("-c", "user.name=Soak", "-c", "user.email=soak@localhost", "commit", "-qm", "Begin")
	return s
}

func (s *site) close() {
	s.model.Close()
	check(s.log.Close())
}

func (s *site) process(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), program, args...)
	cmd.Dir, cmd.Env = s.work, []string{"AGENTOS_HOME=" + s.home, "AGENTOS_TOKEN=" + token, "OPENAI_API_KEY=unused", "PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// run returns the output of a command that has to succeed.
func (s *site) run(program string, args ...string) string {
	out, err := s.process(program, args...).CombinedOutput()
	if err != nil {
		violated("%s %s: %v: %s", program, strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

func (s *site) git(args ...string) string { return s.run("git", args...) }

// serve starts a server. The channel gets its address, or is closed if it ends without one.
func (s *site) serve() (*exec.Cmd, <-chan string) {
	cmd, address := s.process(*binary, "serve", "--listen=127.0.0.1:0"), make(chan string, 1)
	r, w, err := os.Pipe()
	check(err)
	cmd.Stderr = w
	check(cmd.Start())
	check(w.Close())
	go func() {
		defer r.Close()
		defer close(address)
		for lines := bufio.NewScanner(r); lines.Scan(); {
			if line := lines.Text(); strings.HasPrefix(line, "AgentOS serves") {
				address <- line[strings.LastIndex(line, " ")+1:]
			} else if !strings.Contains(line, "INFO") {
				fmt.Fprintln(s.log, line)
			}
		}
	}()
	return cmd, address
}

// open returns a server that clients have been told of.
func (s *site) open() *exec.Cmd {
	cmd, address := s.serve()
	s.announce(<-address)
	if s.url == "" {
		violated("the server does not start: see %s", s.log.Name())
	}
	return cmd
}

// shut stops a server in good order.
func (s *site) shut(server *exec.Cmd) {
	s.announce("")
	check(server.Process.Signal(syscall.SIGTERM))
	if err := server.Wait(); err != nil {
		violated("the server ends with %v: see %s", err, s.log.Name())
	}
}

func (s *site) announce(url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.url = url
	s.up.Broadcast()
}

// address waits until a server is up.
func (s *site) address() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.url == "" {
		s.up.Wait()
	}
	return s.url
}
