package model

import "context"

// An Embedder turns texts into vectors. It is safe for concurrent use.
type Embedder interface {
	Info() Info

	// Embed returns one vector for each text, in order, in as many requests as
	// its provider needs. It fails as [Conversation.Next] does. The usage is nil
	// if the provider reported none, and may be set beside an error.
	Embed(ctx context.Context, texts []string) ([][]float32, *Usage, error)
}
