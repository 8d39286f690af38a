package process

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

var markerPattern = regexp.MustCompile(`\n\[… (\d+) bytes dropped …\]\n`)

func TestCaptureKeepsBothEnds(t *testing.T) {
	const limit = 1000
	var numbers strings.Builder
	for i := range 3000 {
		fmt.Fprint(&numbers, i)
	}
	for _, text := range []string{numbers.String(), strings.Repeat("明天", 2000)} {
		for _, size := range []int{0, 999, 1002, 1998, 2001, 9000} {
			for _, chunk := range []int{1, 7, limit, 1 << 20} {
				text, c := text[:size], NewCapture(limit)
				for part := range slices.Chunk([]byte(text), chunk) {
					_, _ = c.Write(part)
				}
				got := c.String()
				if size <= limit {
					if got != text {
						t.Errorf("%d bytes came back as %q", size, got)
					}
					continue
				}
				ends := markerPattern.Split(got, 2)
				dropped, _ := strconv.Atoi(markerPattern.FindStringSubmatch(got)[1])
				if len(got) > limit || len(got) < limit*9/10 || !utf8.ValidString(got) ||
					!strings.HasPrefix(text, ends[0]) || text[len(ends[0])+dropped:] != ends[1] {
					t.Errorf("%d bytes in writes of %d came back as %q", size, chunk, got)
				}
			}
		}
	}
}

func TestCaptureNeverHalvesASecret(t *testing.T) {
	const secret = "sk-0123456789abcdefghij"
	for _, between := range []string{"\n", " ", `","`} {
		for limit := 500; limit < 560; limit++ {
			c := NewCapture(limit)
			fmt.Fprint(c, strings.Repeat(secret+between, 200))
			rest := strings.ReplaceAll(markerPattern.ReplaceAllString(c.String(), ""), secret, "")
			if strings.Trim(rest, between) != "" {
				t.Fatalf("limit %d left %q after masking", limit, rest)
			}
		}
	}
}

func TestCaptureBoundsMemory(t *testing.T) {
	const limit = 64 << 10
	c := NewCapture(limit)
	_, _ = c.Write(make([]byte, 50<<20))
	if cap(c.kept) > 4*limit {
		t.Errorf("holds %d bytes", cap(c.kept))
	}
}
