package config

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/weburl"
)

// Server is what a config says to `agentos serve`.
type Server struct {
	// URL is the address at which people reach it.
	URL string `json:"url,omitzero"`
	// Origins are those of the web pages that may call it, with tokens of their own.
	Origins []string `json:"origins,omitempty"`
	OIDC    *OIDC    `json:"oidc,omitzero"`
	// PrivatePush lets A2A notifications go to addresses that are not public.
	PrivatePush bool `json:"private_push,omitzero"`
}

// OIDC says how people sign in, and which roles they get.
type OIDC struct {
	Issuer       string   `json:"issuer"`
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret,omitzero"`
	Scopes       []string `json:"scopes,omitempty"`
	// Roles holds those of each group, and of each verified address.
	Roles       map[string][]string `json:"roles"`
	GroupsClaim string              `json:"groups_claim,omitzero"`
	TenantClaim string              `json:"tenant_claim,omitzero"`
}

func (b *builder) serverSettings() Server {
	s := b.Server
	origin := func(address string, path ...string) string {
		u := weburl.Parse(b.text(address, path...))
		if u == nil || strings.Trim(u.Path, "/") != "" {
			b.fail(path, errors.New("needs an address with no path, such as https://agents.example.com"))
			return ""
		}
		return weburl.Origin(u)
	}
	if s.Origins = slices.Clone(s.Origins); s.URL != "" {
		s.URL = origin(s.URL, "server", "url")
	}
	for i, address := range s.Origins {
		s.Origins[i] = origin(address, "server", "origins", strconv.Itoa(i))
	}
	if s.OIDC != nil {
		o := *s.OIDC
		o.Issuer, o.ClientID = b.text(o.Issuer, "server", "oidc", "issuer"), b.text(o.ClientID, "server", "oidc", "client_id")
		o.ClientSecret, s.OIDC = b.secret(o.ClientSecret, "server", "oidc", "client_secret"), &o
	}
	return s
}

// Service is all that a server takes from a config.
type Service struct {
	agentos.Config
	Server   Server
	Triggers Triggers
}

// Service is [Loader.Load] for a server.
func (l Loader) Service(path string) (s Service, _ error) {
	f, err := read(path)
	if err != nil {
		return s, err
	}
	b := l.builder(f)
	s.Server = b.serverSettings()
	s.Triggers = l.builder(f).triggers() // build reports its mistakes
	s.Config, err = l.build(f)
	return s, errors.Join(err, b.err())
}
