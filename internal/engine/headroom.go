package engine

// Go collects whenever the heap has doubled. Busy tasks keep a few megabytes and make hundreds of garbage a second, so they
// would spend a fifth of their time on that. A library must leave the process's GOGC alone, so a busy engine holds bytes
// that it never uses. That lets as many more of garbage gather between collections.
const (
	headroomBytes = 16 << 20
	busyFrom      = 16 // sessions
)

// fitHeadroom takes the headroom when the engine becomes busy, and gives it up once it is idle. The caller holds the mutex.
func (e *Engine) fitHeadroom() {
	if n := len(e.sessions); n == 0 {
		e.headroom = nil
	} else if n >= busyFrom && e.headroom == nil {
		e.headroom = make([]byte, headroomBytes)
	}
}
