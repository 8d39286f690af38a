package journal

import "github.com/agentos/agentos/knowledge"

// ContextSwapped makes room in the window. Its positions count messages of the
// history as it was.
type ContextSwapped struct {
	// Left is how many of the first messages left, apart from what people said.
	Left int `json:"left,omitzero"`
	// Unpinned lists what people said in earlier turns, and left all the same.
	Unpinned []int `json:"unpinned,omitempty"`
	// Shrunk is the position before which results are now only stubs.
	Shrunk int `json:"shrunk,omitzero"`
	// Clip, if set, is the most bytes of any other result.
	Clip int `json:"clip,omitzero"`
	// Summaries stand in for all that has left so far, if anything left now.
	Summaries []Summary `json:"summaries,omitempty"`
	// Before and After are estimates, in tokens.
	Before int `json:"before"`
	After  int `json:"after"`
	// Spend is that of the call which summarised, and Error says why that was no use.
	Spend *Spend `json:"spend,omitzero"`
	Error string `json:"error,omitzero"`
}

// A Summary says what a model made of one topic, or is one of its own notes.
type Summary struct {
	Topic string `json:"topic"`
	Text  string `json:"text"`
	Step  int    `json:"step"`
	Note  bool   `json:"note,omitzero"`
}

// Memory is what a call of remember or recall adds to a task's state.
type Memory struct {
	// Notes are the task's own, and never leave it. One with no text is dropped.
	Notes []Summary `json:"notes,omitempty"`
	// Writes wait in the task until it succeeds.
	Writes []knowledge.Write `json:"writes,omitempty"`
	// Seen holds the versions of entries that the model has now read whole.
	Seen map[string]int64 `json:"seen,omitempty"`
	// Passages are those that it may now cite.
	Passages  []Passage `json:"passages,omitempty"`
	Untrusted bool      `json:"untrusted,omitzero"`
	// Missed is set if a search found nothing.
	Missed bool `json:"missed,omitzero"`
	// Spend is that of embedding a query.
	Spend *Spend `json:"spend,omitzero"`
}

// A Passage is retrieved text under the number by which an answer cites it.
type Passage struct {
	Ref  int    `json:"ref"`
	Path string `json:"path"`
	Text string `json:"text"`
}

// MemoryRecalled holds what memory has on the messages that the model is about to hear.
type MemoryRecalled struct {
	Text   string `json:"text,omitzero"`
	Memory Memory `json:"memory,omitzero"`
	Error  string `json:"error,omitzero"`
}

// MemoryCommitting is on disk before a task's writes go to the knowledge store.
type MemoryCommitting struct{}

// MemoryCommitted says that they have, or that none has because some were stale.
type MemoryCommitted struct {
	Stale []Stale `json:"stale,omitempty"`
	// Spend is that of embedding them.
	Spend *Spend `json:"spend,omitzero"`
}

// Stale names an entry that changed after a task had read it: in the store, and as its model does.
type Stale struct {
	Path string `json:"path"`
	Name string `json:"name"`
}
