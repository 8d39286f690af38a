// Package weburl says what counts as a web address, and when two are of one server.
package weburl

import (
	"net/url"
	"strings"
)

// Parse returns an http or https URL that names a host, and nil for any other text.
func Parse(text string) *url.URL {
	u, err := url.Parse(text)
	if err != nil || usualPort[u.Scheme] == "" || u.Hostname() == "" {
		return nil
	}
	return u
}

var usualPort = map[string]string{"http": ":80", "https": ":443"}

// Origin returns a URL's scheme, host and port as a browser spells them. Credentials go only to the origin that they are for.
func Origin(u *url.URL) string {
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usualPort[u.Scheme])
}
