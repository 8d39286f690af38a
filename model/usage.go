package model

// Usage counts the tokens of a call, the same way for every provider.
type Usage struct {
	Input      int64 `json:"input_tokens"`                // includes Cached and CacheWrite
	Cached     int64 `json:"cached_tokens,omitzero"`      // read from the prompt cache
	CacheWrite int64 `json:"cache_write_tokens,omitzero"` // written to the prompt cache
	Output     int64 `json:"output_tokens"`               // includes reasoning
}

// A Price is in US dollars per million tokens.
type Price struct {
	Input       float64
	CachedInput float64
	CacheWrite  float64
	Output      float64
	// Listed marks a price from a catalogue. A cost that the provider reports wins over it.
	Listed bool
}

// Cost returns what u costs in US dollars. Each token is priced once.
func (p Price) Cost(u Usage) float64 {
	fresh := max(0, u.Input-u.Cached-u.CacheWrite)
	return (float64(fresh)*p.Input + float64(u.Cached)*p.CachedInput +
		float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
}
