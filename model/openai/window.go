package openai

import (
	"context"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/openai/openai-go/v3/option"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/wire"
)

// A gauge measures the text of a history, to compare with the server's count.
type gauge struct {
	bytes   int
	tokens  int // at least so many are in the first few messages
	counted int // how many messages that is
	asked   bool
}

const (
	// smallestCut is half the smallest default window. A server that reports
	// less has left its cache out of the count, or does not count at all.
	smallestCut = 1024
	// Ordinary text has fewer bytes in a token than this, and is not looked at.
	suspectBytes = 6

	windowTimeout = 2 * time.Second
	maxModelList  = 1 << 20
)

// watchWindow warns if the server plainly read less than it was sent.
func (c *conversation) watchWindow(ctx context.Context, history []model.Message, usage *model.Usage) {
	ollama := c.config.Vendor == "ollama"
	if ollama && !c.sent.asked {
		c.sent.asked = true
		c.learnWindow(ctx)
	}
	if usage == nil || usage.Input < smallestCut {
		return
	}
	window := c.window.Load()
	if full := window > 0 && usage.Input >= window; !full && !c.sentFarMore(history, int(usage.Input)) {
		return
	}
	advice := "raise its context length (OLLAMA_CONTEXT_LENGTH, if it is Ollama), or set the model's window"
	if ollama {
		advice = "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, such as 64000"
	}
	c.warn("the server dropped part of the input to " + c.config.Model + ", which does not fit its window: " + advice)
}

func (c *conversation) sentFarMore(history []model.Message, read int) bool {
	g := &c.sent
	if g.bytes+len(c.prompt.System) < suspectBytes*read {
		return false
	}
	if g.counted == 0 {
		g.tokens = fewestTokens(c.prompt.System)
	}
	for ; g.counted < len(history); g.counted++ {
		g.tokens += fewestTokens(history[g.counted].Text)
	}
	return 2*g.tokens > 3*read
}

// fewestTokens errs low for any tokenizer: one for a word of any length, half
// for a Han character, and none for spaces and punctuation, whose runs merge.
func fewestTokens(text string) int {
	halves, inWord := 0, false
	for _, r := range text {
		letter := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if unicode.Is(unicode.Han, r) {
			halves++
		} else if letter && !inWord {
			halves += 2
		}
		inWord = letter
	}
	return halves / 2
}

// learnWindow asks Ollama what window it gave the model, which it knows only
// once a call has loaded it. A failure leaves the window as it was.
func (e *endpoint) learnWindow(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, windowTimeout)
	defer cancel()
	bound := func(req *http.Request, next option.MiddlewareNext) (*http.Response, error) {
		res, err := next(req)
		if err == nil {
			res.Body = http.MaxBytesReader(nil, res.Body, maxModelList)
		}
		return res, err
	}
	root := strings.TrimSuffix(strings.TrimSuffix(e.config.BaseURL, "/"), "/v1")
	var body []byte
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int64  `json:"context_length"`
		} `json:"models"`
	}
	err := e.client.Get(ctx, "api/ps", nil, &body, option.WithBaseURL(root), option.WithMiddleware(dropTelemetry, bound))
	if err != nil || json.Unmarshal(body, &loaded, wire.Lenient) != nil {
		return
	}
	for _, m := range loaded.Models {
		if m.Window > 0 && (strings.EqualFold(m.Name, e.config.Model) || strings.EqualFold(m.Name, e.config.Model+":latest")) {
			e.window.Store(m.Window)
		}
	}
}
