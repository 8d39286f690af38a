package server

import (
	"context"
	"io"
	"net/http"
	"time"
)

// healthTimeout is how long the store may take to answer a probe.
const healthTimeout = 2 * time.Second

// health tells a balancer whether to send requests here. Anyone may ask, so it gives no details.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
	defer cancel()
	if s.leaving.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
	} else if _, err := s.Runtime.Store().Records(ctx, "health", "probe"); err != nil {
		http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
	} else {
		_, _ = io.WriteString(w, "ok\n") // it has gone
	}
}
