// Package dsn checks the URL of a database server, so that no error quotes its password.
package dsn

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Valid reports whether a URL has one of the schemes, and its password in its
// place. One with a bare /, ?, # or @ is read in part as the host or the
// database, which a driver's errors name.
func Valid(raw string, schemes ...string) bool {
	u, err := url.Parse(raw)
	if err != nil || !slices.Contains(schemes, u.Scheme) || !strings.HasPrefix(raw, u.Scheme+"://") {
		return false
	}
	signs := strings.Count(raw, "@")
	return signs == 0 || signs == 1 && u.User != nil
}

// Malformed replaces a parser's error, which may quote the URL.
func Malformed(server, example string) error {
	return fmt.Errorf("the %s URL is not valid: write it like %s, check any options after the ?, and percent-encode any of @ / ? # %% in the password", server, example)
}
