// Package mcp gives agents the tools of a Model Context Protocol server, over
// stdio or streamable HTTP.
package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/internal/weburl"
	"github.com/agentos/agentos/tool"
)

// A Config describes a server. It has either a Command or a URL.
type Config struct {
	// Name begins the name of each tool, as NAME__tool.
	Name string

	// Command is the program that serves on stdio, and its arguments.
	Command []string
	// Dir is its working folder. The default is this process's.
	Dir string
	// Env is all that it sees of the environment, beside PATH, HOME, the locale
	// and AGENTOS_TASK, which is "mcp".
	Env map[string]string

	// URL is a streamable HTTP endpoint.
	URL string
	// Headers go with every request to it. An Authorization header turns OAuth off.
	Headers map[string]string
	// ClientID and ClientSecret name an OAuth client that is already registered.
	// By default [Login] registers one.
	ClientID, ClientSecret string
	// Home is the state folder, which keeps the tokens.
	Home string

	// Effects are tried in order. A tool that matches none has the effect that the
	// server hints at, or else is critical.
	Effects []Effect
	// Trusted says that results are not other people's text.
	Trusted bool
	// Timeout bounds a call, by default at [tool.DefaultTimeout]. It also bounds
	// starting the server and listing its tools, by default at a minute.
	Timeout time.Duration
	// Rate applies to each tool.
	Rate tool.Rate
	// Bind fixes arguments, as in [tool.Contract], on the tools that take them.
	Bind map[string]jsontext.Value
	// Resource and Polls apply to each tool, as in [tool.Contract].
	Resource string
	Polls    bool
	// Identity sends each call's signed token as [IdentityMeta]. It is off by
	// default, because the token names the tenant and the caller.
	Identity bool
}

// An Effect declares what some of a server's tools do.
type Effect struct {
	// Glob matches the server's own names, as in [path.Match], but / is not special.
	Glob   string
	Effect tool.Effect
}

// Check reports why the server could not be used, without starting or calling it.
func Check(c Config) error {
	if err := tool.CheckName(c.Name); err != nil {
		return err
	}
	if len(c.Name) > maxSetName {
		return fmt.Errorf("a server's name is at most %d bytes", maxSetName)
	}
	for _, e := range c.Effects {
		if _, err := path.Match(e.Glob, ""); err != nil {
			return fmt.Errorf("effects: %q is not a valid pattern", e.Glob)
		}
		if !slices.Contains([]tool.Effect{tool.Read, tool.Idempotent, tool.Critical}, e.Effect) {
			return fmt.Errorf("effects: %q is not an effect: use read, idempotent or critical", e.Effect)
		}
	}
	switch {
	case (len(c.Command) == 0) == (c.URL == ""):
		return errors.New("an MCP server needs either a command or a url")
	case c.URL == "" && len(c.Headers) > 0:
		return errors.New("headers need a url: give a command its settings in env")
	case c.URL == "":
		return process.Check(c.command())
	case len(c.Env) > 0:
		return errors.New("env needs a command: give a url its settings in headers")
	}
	if weburl.Parse(c.URL) == nil {
		return errors.New("the url must start with http:// or https:// and name a host")
	}
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %q has a character that HTTP forbids, such as a line break", name)
		}
	}
	return nil
}

func (c Config) command() process.Command {
	// The CLI refuses to answer requests where AGENTOS_TASK is set.
	return process.Command{Args: c.Command, Dir: c.Dir, Env: append(process.Environ(c.Env), "AGENTOS_TASK=mcp")}
}

// patience bounds a start and a listing. A first `npx` has to download the server.
func (c Config) patience() time.Duration { return cmp.Or(c.Timeout, time.Minute) }
