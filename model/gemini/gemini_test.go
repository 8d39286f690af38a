package gemini

import (
	"testing"

	"github.com/agentos/agentos/model"
	"github.com/agentos/agentos/model/internal/conformance"
)

const newest = "gemini-3.5-flash"

func driver(config Config) model.Model { return New(config) }

func TestConformance(t *testing.T) {
	for _, name := range []string{newest, "gemini-2.5-flash"} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, name, driver) })
	}
}

func TestRecorded(t *testing.T) { conformance.Recorded(t, "gemini", 7, driver) }
