package streamtest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/agentos/agentos/stream"
)

// WrongURLs checks that a driver refuses a malformed URL, and keeps the password out of its error.
func WrongURLs(t *testing.T, scheme string, open func(context.Context, string) (stream.Stream, error)) {
	for _, rest := range []string{"://me:s3cret%zz@db/0", "://me:12/s3cret@db/0", "://me:s3cret@db:port/0", ":me:s3cret@db", "x://me:s3cret@db/0"} {
		_, err := open(t.Context(), scheme+rest)
		if message := fmt.Sprint(err); !strings.Contains(message, "not valid") || strings.Contains(message, "s3cret") {
			t.Errorf("%s: %v", rest, err)
		}
	}
}
