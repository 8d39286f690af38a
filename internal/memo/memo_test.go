package memo

import (
	"strconv"
	"strings"
	"testing"
)

func TestASourceIsCompiledOnceUntilTheMemoryIsFull(t *testing.T) {
	calls := 0
	atoi := Of(func(source string) (int, error) { calls++; return strconv.Atoi(strings.TrimSpace(source)) })
	costs := func(source string, want int) {
		t.Helper()
		before := calls
		n, err := atoi(source)
		if plain, bad := strconv.Atoi(strings.TrimSpace(source)); n != plain || (err == nil) != (bad == nil) || calls-before != want {
			t.Fatalf("%.9q: got %d and %v from %d calls, want %d calls", source, n, err, calls-before, want)
		}
	}
	costs("x", 1)
	costs("x", 1)
	for i := range maxSources {
		costs(strconv.Itoa(i), 1)
	}
	costs("7", 0)
	costs("-1", 1)
	costs("7", 1)
	costs("8"+strings.Repeat(" ", maxBytes), 1)
	costs("7", 0)
	costs("8"+strings.Repeat(" ", maxBytes-1), 1)
	costs("7", 1)
}
