package openai

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentos/agentos/model"
)

func TestDroppedInputIsWarnedOfOnce(t *testing.T) {
	prose := strings.Repeat("Twelve short words, or about that, make up this line.\n", 1000)
	for name, c := range map[string]struct {
		vendor, text string
		read         int
		warns        bool
	}{
		"Ollama":              {"ollama", prose, 4096, true},
		"unnamed server":      {"", prose, 4096, true},
		"Chinese":             {"", strings.Repeat("明天部署", 4000), 4096, true},
		"all read":            {"", prose, 12000, false},
		"runs that merge":     {"", strings.Repeat("x", 1e5) + strings.Repeat("-", 1e5) + strings.Repeat(" ", 1e5), 2000, false},
		"cache left out":      {"", prose, 20, false},
		"vendor that refuses": {"groq", prose, 4096, false},
	} {
		s := server{body: event(fmt.Sprintf(`{"usage":{"prompt_tokens":%d}}`, c.read)) + fine}
		conversation, m := s.chat(at(c.vendor, "m")).Open(model.Prompt{}), model.Message{Role: model.User, Text: c.text}
		equal(t, name, strings.Contains(fmt.Sprint(next(t.Context(), conversation, m).Warnings), "OLLAMA_CONTEXT_LENGTH"), c.warns)
		equal(t, name+" again", len(next(t.Context(), conversation, m, hello).Warnings), 0)
	}
}

func TestOllamaTellsItsWindow(t *testing.T) {
	const loaded = `{"models":[{"name":"m:latest","context_length":4096},{"name":"m:8b","context_length":9}]}`
	for _, c := range []struct {
		vendor, loaded   string
		configured, want int
	}{
		{"ollama", loaded, 0, 4096}, {"ollama", loaded, 64000, 4096}, {"ollama", loaded, 2000, 2000},
		{"ollama", "<html>", 0, 0}, {"ollama", loaded + strings.Repeat(" ", maxModelList), 0, 0}, {"", loaded, 0, 0},
	} {
		s, config := server{body: fine, loaded: c.loaded}, at(c.vendor, "m")
		config.Window = c.configured
		chat := s.chat(config)
		equal(t, "text", next(t.Context(), chat.Open(model.Prompt{}), hello).text, "fine")
		equal(t, "window", chat.Info().Window, c.want)
	}
}
