//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/journal"
)

var web = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: lanes}, Timeout: 2 * time.Minute}

// A status is what the server says of a run.
type status struct {
	ID       string            `json:"id"`
	State    journal.State     `json:"state"`
	Reason   string            `json:"reason"`
	Requests []journal.Request `json:"approvals"`
}

func (s *site) send(method, path string, body []byte) (*http.Response, error) {
	request := must(http.NewRequestWithContext(context.Background(), method, s.address()+path, bytes.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	return web.Do(request)
}

// try makes a request once. The code is 0 if no whole reply came.
func (s *site) try(method, path string, body []byte) (code int, reply []byte) {
	response, err := s.send(method, path, body)
	if err == nil {
		defer response.Body.Close()
		reply, err = io.ReadAll(response.Body)
	}
	if err != nil {
		return 0, []byte(err.Error())
	}
	return response.StatusCode, reply
}

// events yields the stored events of a run as they come, each with its text, until the stream ends or is cut.
func (s *site) events(run, until string) iter.Seq2[journal.Event, string] {
	return func(yield func(journal.Event, string) bool) {
		response, err := s.send(http.MethodGet, fmt.Sprintf("/v1/runs/%s/events?until=%s", run, until), nil)
		if err != nil {
			return
		}
		defer response.Body.Close()
		for lines := bufio.NewReader(response.Body); ; {
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if text, ok := strings.CutPrefix(line, "data: "); ok && strings.Contains(text, `"pos":`) {
				var e journal.Event
				if check(json.Unmarshal([]byte(text), &e)); !yield(e, text) {
					return
				}
			}
		}
	}
}
