package relay

import (
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentos/agentos/stream"
)

const (
	maxFrame = 7999 // the most that PostgreSQL takes in a notification
	maxPiece = 4096 // fits in a frame as base64
	maxBatch = 256 << 10
	overhead = 128 // about the size of a note with no text
)

// A note has one of its fields.
type note struct {
	Piece *piece `json:"piece,omitzero"`
	Want  *want  `json:"want,omitzero"`
}

// A piece is part of a reply. With no text, it announces the reply or its end.
type piece struct {
	stream.Call
	Offset    int    `json:"offset,omitzero"`
	Text      []byte `json:"text,omitzero"`
	Reasoning bool   `json:"reasoning,omitzero"`
	End       bool   `json:"end,omitzero"`
}

// A want asks for a task's reply from an offset, or with no task for all those of a run.
type want struct {
	Run    string `json:"run"`
	Task   string `json:"task,omitzero"`
	Offset int    `json:"offset,omitzero"`
}

// pack returns frames that each have the sender on their first line, and a note on every other.
func pack(sender string, notes []note) (frames []string) {
	var frame []byte
	for _, n := range notes {
		line, err := json.Marshal(n)
		if err != nil || len(sender)+1+len(line) > maxFrame {
			continue
		}
		if len(frame)+1+len(line) > maxFrame {
			frames, frame = append(frames, string(frame)), frame[:0]
		}
		if len(frame) == 0 {
			frame = append(frame, sender...)
		}
		frame = append(append(frame, '\n'), line...)
	}
	if len(frame) > 0 {
		frames = append(frames, string(frame))
	}
	return frames
}

// unpack returns those of a frame's notes that it can read, unless the hearer sent it.
func unpack(hearer, frame string) (notes []note) {
	sender, lines, _ := strings.Cut(frame, "\n")
	if sender == hearer {
		return nil
	}
	for line := range strings.Lines(lines) {
		var n note
		if json.Unmarshal([]byte(line), &n) == nil {
			notes = append(notes, n)
		}
	}
	return notes
}
