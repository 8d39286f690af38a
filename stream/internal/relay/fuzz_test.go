package relay

import (
	"bytes"
	"slices"
	"testing"
)

func FuzzFramesCarryAnyBytes(f *testing.F) {
	f.Add([]byte("a\n\x00\xff{\"piece\":{}}"), uint16(1000))
	f.Fuzz(func(t *testing.T, text []byte, times uint16) {
		if notes := unpack("me", string(text)); len(notes) > bytes.Count(text, []byte("\n")) {
			t.Fatalf("%q gives %d notes", text, len(notes))
		}
		text = bytes.Repeat(text, int(times)%2000)
		var notes []note
		for part := range slices.Chunk(text, maxPiece) {
			notes = append(notes, note{Piece: &piece{Text: part}})
		}
		var got []byte
		for _, frame := range pack("you", notes) {
			if len(frame) > maxFrame || unpack("you", frame) != nil {
				t.Fatalf("a frame of %d bytes is too large, or its sender hears it", len(frame))
			}
			for _, n := range unpack("me", frame) {
				got = append(got, n.Piece.Text...)
			}
		}
		if !bytes.Equal(got, text) {
			t.Fatalf("%d bytes arrive as %d", len(text), len(got))
		}
	})
}
