package openai

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A conversation is what the two APIs share of one task's exchange.
type conversation struct {
	*endpoint
	format format
	prompt model.Prompt

	body    *wire.Body // nil until the first call
	encoded int        // how many messages of the history are in body
	ids     wire.IDs
	sent    gauge

	warnings []string
	warned   int // how many of them a reply has carried
}

// A format is one API's way to write a request and read its reply.
type format interface {
	begin(opening string) (*wire.Body, error)
	add(*model.Message) error
	draft(stream func(model.Delta)) replyDraft
}

type replyDraft interface {
	receiver
	reply() model.Reply
	// spent is the part of the reply that stands even if the call failed.
	spent() model.Reply
}

func (c *conversation) Next(ctx context.Context, history []model.Message, stream func(model.Delta)) (model.Reply, error) {
	if c.err != nil {
		return model.Reply{}, c.err
	}
	if err := c.encode(history); err != nil {
		return model.Reply{}, wire.Unencodable(err)
	}
	draft := c.format.draft(stream)
	if err := c.call(ctx, c.body, draft); err != nil {
		return draft.spent(), err
	}
	reply := draft.reply()
	if c.dialect.truncates {
		c.watchWindow(ctx, history, reply.Usage)
	}
	reply.Warnings, c.warned = append(reply.Warnings, c.warnings[c.warned:]...), len(c.warnings)
	return reply, nil
}

// encode brings the body up to date with history.
func (c *conversation) encode(history []model.Message) (err error) {
	if c.body == nil {
		var opening string
		if len(history) > 0 {
			opening = history[0].Text
		}
		if c.body, err = c.format.begin(opening); err != nil {
			return err
		}
	}
	for ; c.encoded < len(history); c.encoded++ {
		if err := c.format.add(&history[c.encoded]); err != nil {
			return err
		}
		c.sent.bytes += len(history[c.encoded].Text)
	}
	return nil
}

func (c *conversation) warn(warning string) {
	if !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// common is the members of a request that both APIs spell alike.
type common struct {
	Model       string   `json:"model"`
	Stream      bool     `json:"stream"`
	Temperature *float64 `json:"temperature,omitzero"`
	TopP        *float64 `json:"top_p,omitzero"`
	CacheKey    string   `json:"prompt_cache_key,omitzero"`
}

func (c *conversation) common(opening string) common {
	out := common{Model: c.config.Model, Stream: true}
	if !c.dialect.fixedSampling {
		out.Temperature, out.TopP = c.config.Temperature, c.config.TopP
	} else if c.config.Temperature != nil || c.config.TopP != nil {
		c.warn(c.config.Model + " refuses temperature and top_p while it reasons, so they were left out")
	}
	if c.dialect.cacheKey {
		// The key sends a task's requests to the machine that has its history
		// cached. One key for all of an agent's tasks would overflow that machine.
		sum := sha256.Sum256([]byte(c.prompt.System + "\x00" + opening))
		out.CacheKey = hex.EncodeToString(sum[:16])
	}
	return out
}

// A function is a tool as both APIs describe it.
type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters"`
}

func (c *conversation) functions() (out []function) {
	tools, warnings := wire.Tools(c.prompt.Tools)
	c.warnings = append(c.warnings, warnings...)
	for _, t := range tools {
		out = append(out, function{t.Name, t.Description, t.Input})
	}
	return out
}

type outputSchema struct {
	Name   string         `json:"name,omitzero"`
	Strict bool           `json:"strict,omitzero"`
	Schema jsontext.Value `json:"schema,omitzero"`
}

// output returns the server's mode for the final answer, or "" if none is safe.
func (c *conversation) output() (mode string, schema outputSchema) {
	switch p, d := &c.prompt, &c.dialect; {
	case len(p.Output) == 0, len(p.Tools) > 0 && d.output != schemaBesideTools, !wire.Strict(p.Output):
	case d.output == schemaBesideTools, d.output == schemaAlone:
		return "json_schema", outputSchema{"answer", true, p.Output}
	case d.output == anyObject && strings.Contains(strings.ToLower(p.System), "json"): // refused without that word
		return "json_object", outputSchema{}
	}
	return "", outputSchema{}
}

// inline returns a file as a data URL, or else a note to send in its place.
func (c *conversation) inline(f *model.File) (url, note string) {
	if c.dialect.noFiles || (f.Type == model.PDF && c.dialect.pdf == noPDF) {
		c.warn(fmt.Sprintf("%s takes no %s files, so they were left out: use a model that does", c.dialect.name, f.Type))
		return "", fmt.Sprintf("[The file %q was left out: you cannot read %s.]", f.Name, f.Type)
	}
	return "data:" + f.Type + ";base64," + base64.StdEncoding.EncodeToString(f.Data), ""
}

// unnamedPDF stands in for a name, without which a PDF is refused.
const unnamedPDF = "document.pdf"

// textOf marks a failed result in its text, since neither API has a field for that.
func textOf(m *model.Message) *string {
	if m.Failed {
		return new("Error: " + m.Text)
	}
	return &m.Text
}
