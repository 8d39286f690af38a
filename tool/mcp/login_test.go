package mcp_test

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"github.com/agentos/agentos/tool/mcp"
)

// An authority guards an MCP server, and rotates its refresh tokens.
type authority struct {
	sync.Mutex
	access, refresh, challenge string
	issued, lifetime           int
	down, quotes               bool
}

func (a *authority) with(change func()) {
	a.Lock()
	defer a.Unlock()
	change()
}

func (a *authority) start(t *testing.T) string {
	good := handler(newServer())
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		a.Lock()
		defer a.Unlock()
		base := "http://" + r.Host
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/resource":
			fmt.Fprintf(w, `{"resource":"%s/mcp","authorization_servers":[%[1]q]}`, base)
		case "/.well-known/oauth-authorization-server":
			fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
				"registration_endpoint":"%[1]s/register","code_challenge_methods_supported":["S256"]}`, base)
		case "/register":
			w.WriteHeader(http.StatusCreated)
			fmt.Fprint(w, `{"client_id":"client","token_endpoint_auth_method":"none"}`)
		case "/authorize":
			a.challenge = r.FormValue("code_challenge")
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
		case "/token":
			equal(t, r.FormValue("resource"), base+"/mcp")
			equal(t, r.FormValue("client_id"), "client")
			switch {
			case a.down:
				http.Error(w, "cannot use "+a.refresh, http.StatusServiceUnavailable)
			case r.FormValue("grant_type") == "refresh_token" && r.FormValue("refresh_token") == a.refresh,
				oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == a.challenge:
				a.issued++
				a.access, a.refresh = fmt.Sprint("hush-a", a.issued), fmt.Sprint("hush-r", a.issued)
				fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":%d}`, a.access, a.refresh, a.lifetime)
			default:
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, `{"error":"invalid_grant"}`)
			}
		default:
			switch {
			case r.Header.Get("Authorization") != "Bearer "+a.access:
				w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+base+`/resource"`)
				w.WriteHeader(http.StatusUnauthorized)
			case a.quotes:
				http.Error(w, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"bad `+a.access+`"}}`, http.StatusBadRequest)
			default:
				good.ServeHTTP(w, r)
			}
		}
	}).URL + "/mcp"
}

func browse(page string) error {
	resp, err := http.Get(page)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func TestSignInAndRefresh(t *testing.T) {
	a := &authority{lifetime: 1} // as good as expired
	c := mcp.Config{Name: "s", URL: a.start(t), Home: t.TempDir()}
	set := open(t, c)
	_ = fails(t, set, "pid", false, "run `agentos login s`")
	must(t, mcp.Login(t.Context(), c, browse))
	a.with(func() { a.lifetime = 3600 })
	call(t, set, "pid", "")
	a.with(func() { equal(t, a.issued, 2) })

	files, _ := filepath.Glob(filepath.Join(c.Home, "mcp", "*.json"))
	info, err := os.Stat(files[0])
	must(t, err)
	equal(t, info.Mode().Perm() == 0o600 || runtime.GOOS == "windows", true)

	a.with(func() { a.access = "revoked" })
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if out, err := command(t, play("caller", c.URL, c.Home)).CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	callers.Wait()
	call(t, set, "pid", "")
	a.with(func() { equal(t, a.issued, 3) })

	a.with(func() { a.quotes = true })
	equal(t, strings.Contains(fails(t, set, "pid", false, "bad [token]").Error(), "hush"), false)
	a.with(func() { a.quotes, a.down, a.access = false, true, "revoked" })
	equal(t, strings.Contains(fails(t, set, "pid", false, "503").Error(), "hush"), false)
	a.with(func() { a.down = false })
	call(t, set, "pid", "")

	_ = fails(t, open(t, mcp.Config{URL: c.URL + "/other", Home: c.Home}), "pid", false, "agentos login")
	a.with(func() { a.access, a.refresh = "revoked", "revoked" })
	_ = fails(t, set, "pid", false, "agentos login")
}

func TestASignInThatIsDeclined(t *testing.T) {
	c := mcp.Config{Name: "s", URL: new(authority).start(t), Home: t.TempDir()}
	err := mcp.Login(t.Context(), c, func(page string) error {
		u, err := url.Parse(page)
		must(t, err)
		back := u.Query().Get("redirect_uri")
		must(t, browse(back+"?state=stale&code=c"))
		return browse(back + "?error=access_denied&state=" + u.Query().Get("state"))
	})
	contains(t, fmt.Sprint(err), "access_denied")
}
