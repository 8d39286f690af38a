package server

import (
	"net/http"
	"reflect"

	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/server/web"
)

const archiveType = "application/gzip"

// backupRoute is not among [api.Routes], whose results are JSON.
var backupRoute = &api.Route{
	Method: http.MethodGet, Path: "/v1/backup", Summary: "take a backup", Needs: api.Own,
	In: reflect.TypeFor[api.Nothing](), Out: reflect.TypeFor[api.Nothing](),
}

// backup streams an archive of the state folder.
func (s *Server) backup(w http.ResponseWriter, r *http.Request) {
	out := &download{w: web.Impatient{ResponseWriter: w}}
	err := backupRoute.Needs.Check(r.Context(), backupRoute.Summary)
	if err == nil {
		err = s.Runtime.Backup(r.Context(), out)
	}
	if err != nil && !out.begun {
		web.Fail(w, err)
	} else if err != nil {
		s.Log.Error("a backup was cut short", "error", err)
		panic(http.ErrAbortHandler) // so that the client cannot take it for whole
	}
}

// A download says what it is only at its first byte, so that an error before that can still be JSON.
type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", archiveType)
	}
	return d.w.Write(p)
}
