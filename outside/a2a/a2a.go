// Package a2a makes an agent that is served elsewhere over A2A 1.0 one of ours. A stand-in takes
// the place of its model and only calls tools, so each exchange is gated, journaled and recovered as any call is.
package a2a

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/tool"
)

// Idempotent is the extension by which a card says that a message which is sent again under its id does nothing new.
const Idempotent = "urn:agentos:a2a:idempotent-messages"

// Config says how to reach a remote agent.
type Config struct {
	// Name is ours for it. URL is the agent's, or its card's if it ends in .json.
	Name, URL string
	// Headers go only to the origin of URL.
	Headers map[string]string
}

// Check reports what is wrong with it.
func (c Config) Check() error {
	if weburl.Parse(c.URL) == nil {
		return errors.New("needs a url that starts with https:// or http://")
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %q has a character that HTTP does not allow", name)
		}
	}
	return nil
}

func (c Config) sendTool() string { return c.Name + ".send" }
func (c Config) waitTool() string { return c.Name + ".wait" }

// sendTimeout leaves time for an agent that works before it acknowledges a message.
const sendTimeout = 10 * time.Minute

// New returns the stand-in and its tools. It does no I/O.
func New(c Config) (model.Model, []tool.Tool) {
	send := tool.Func(c.sendTool(), "Send the remote agent a message.", tool.Critical, c.send)
	send.Routine, send.Untrusted, send.Timeout, send.Probe = true, true, sendTimeout, tool.ProbeFunc(c.probe)
	wait := tool.Func(c.waitTool(), "Wait until the remote task has ended or needs input.", tool.Read, c.wait)
	wait.Polls, wait.Untrusted, wait.Timeout = true, true, stretch+2*outage
	return standIn{c}, []tool.Tool{send, wait, tool.AskUser()}
}
