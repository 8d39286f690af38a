package control

import (
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentos/agentos/journal"
)

const (
	// maxPeriod is the longest cycle of steps that counts as a loop.
	maxPeriod = 6
	// A model is warned once so many steps in a row have repeated earlier ones, and then stopped.
	warnAt, stopAt = 4, 9
)

// Breakers watch the steps of one task. A step whose results differ from those
// of the same calls before is progress, so polling that gets somewhere goes on.
type Breakers struct {
	Steps   [maxPeriod]uint32 // the latest, newest first
	Repeats [maxPeriod]int    // how many in a row have equalled the one so far before
	Calls   uint32            // of the latest step, without its results
	Error   uint32            // of the latest step, without its arguments
	Errors  int               // how many in a row have repeated that
	Failed  uint32            // a bit for each of the latest steps
	Warned  bool
}

// An Outcome is one call of a step.
type Outcome struct {
	Tool   string
	Args   jsontext.Value
	Output string
	Failed bool
}

// Observe takes in a step.
func (b *Breakers) Observe(step []Outcome) {
	var calls, results, failure uint32
	failed := !slices.ContainsFunc(step, func(o Outcome) bool { return !o.Failed })
	for _, o := range step {
		calls, results = sum(sum(calls, o.Tool), string(o.Args)), sum(results, o.Output)
		if failed {
			failure = sum(sum(failure, o.Tool), o.gist())
		}
	}
	whole := calls ^ bits.RotateLeft32(results, 13)
	for i, earlier := range b.Steps {
		if b.Repeats[i]++; earlier != whole {
			b.Repeats[i] = 0
		}
	}
	if b.Errors++; !failed || failure != b.Error {
		b.Errors = 0
	}
	if b.Failed <<= 1; failed && (calls != b.Calls || whole == b.Steps[0]) {
		b.Failed |= 1
	}
	copy(b.Steps[1:], b.Steps[:])
	b.Steps[0], b.Calls, b.Error = whole, calls, failure
	b.Warned = b.Warned && b.worst().Breaker != ""
}

func sum(before uint32, text string) uint32 {
	return crc32.Update(before+1, crc32.IEEETable, unsafe.Slice(unsafe.StringData(text), len(text))) // it only reads
}

// gist is the start of an error, less the words that only echo the arguments.
func (o Outcome) gist() string {
	words := func(text string) []string {
		return strings.FieldsFunc(text[:min(len(text), 2000)], func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	echoes := words(string(o.Args))
	return strings.Join(slices.DeleteFunc(words(o.Output), func(word string) bool { return slices.Contains(echoes, word) }), " ")
}

// Trip returns the warning or the stop that is due, if one is. A stop always follows a warning.
func (b *Breakers) Trip() (journal.BreakerTripped, bool) {
	t := b.worst()
	t.Stop = t.Stop && b.Warned
	return t, t.Breaker != "" && (t.Stop || !b.Warned)
}

func (b *Breakers) worst() (worst journal.BreakerTripped) {
	found := func(breaker string, stop bool, format string, n int) {
		if worst.Breaker == "" || stop && !worst.Stop {
			worst = journal.BreakerTripped{Breaker: breaker, Reason: fmt.Sprintf(format, n), Stop: stop}
		}
	}
	for i, n := range b.Repeats {
		if i == 0 && n >= warnAt {
			found("repeat", n >= stopAt, "the same call has had the same result %d times in a row", n+1)
		} else if n >= max(warnAt, i+1) {
			found("alternation", n >= stopAt, "the last %d steps have gone round the same calls, with the same results", n+i+1)
		}
	}
	if b.Errors >= warnAt {
		found("error", b.Errors >= stopAt, "%d steps in a row have met the same error, whatever their arguments", b.Errors+1)
	}
	if n := bits.OnesCount32(b.Failed & (1<<20 - 1)); n >= 16 {
		found("error_rate", true, "%d of the last 20 steps have failed", n)
	} else if n := bits.OnesCount32(b.Failed & (1<<10 - 1)); n >= 8 {
		found("error_rate", false, "%d of the last 10 steps have failed", n)
	}
	return worst
}
