package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/improve"
	"github.com/agentos/agentos/internal/server"
	"github.com/agentos/agentos/internal/trigger"
)

// A liveConfig is the latest sound version of the files that a server reads.
type liveConfig struct {
	atomic.Pointer[config.Service]
	certificate atomic.Pointer[tls.Certificate]
	loader      config.Loader
	path        string
	flags       serveFlags
	log         *slog.Logger
	triggers    *trigger.Service
	text        []byte // of the files, when they were last read
}

func (l *liveConfig) listen(s *server.Server) (net.Listener, string, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", l.flags.listen)
	if err != nil {
		return nil, "", misuse("%w: give --listen a free HOST:PORT, such as 127.0.0.1:7601", err)
	}
	at := *listener.Addr().(*net.TCPAddr)
	switch exposed := !at.IP.IsLoopback(); {
	case exposed && s.AdminToken != "" && len(s.AdminToken) < minToken:
		return nil, "", errors.Join(misuse("beyond loopback, AGENTOS_TOKEN needs at least %d characters", minToken), listener.Close())
	case exposed && l.flags.cert == "" && !strings.HasPrefix(l.Load().Server.URL, "https:"):
		l.log.Warn("tokens cross the network in the clear: use --tls-cert, or a proxy and an https server.url")
	}
	if at.IP.IsUnspecified() {
		at.IP = net.IPv4(127, 0, 0, 1)
	}
	if l.flags.cert == "" {
		return listener, "http://" + at.String(), nil
	}
	s.Names = l.certificate.Load().Leaf.DNSNames
	return tls.NewListener(listener, &tls.Config{
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return l.certificate.Load(), nil },
	}), "https://" + at.String(), nil
}

// load reads the files again if any has changed, and reports whether it has.
func (l *liveConfig) load() (changed bool, _ error) {
	var text []byte
	for _, path := range []string{l.path, filepath.Join(filepath.Dir(l.path), ".env"), l.flags.cert, l.flags.key} {
		data, _ := os.ReadFile(path) // loading says what is wrong
		text = append(append(text, data...), 0)
	}
	if bytes.Equal(text, l.text) {
		return false, nil
	}
	l.text = text
	if l.flags.cert != "" {
		pair, err := tls.LoadX509KeyPair(l.flags.cert, l.flags.key)
		if err != nil {
			return false, err
		}
		l.certificate.Store(&pair)
	}
	service, err := l.loader.Service(l.path)
	if err == nil && l.Load() != nil && len(service.Agents)+len(service.Workflows) == 0 {
		err = errors.New("it has no agent or workflow")
	}
	if err = cmp.Or(err, service.Check()); err == nil {
		improve.Carry(l.loader, &service.Config)
		l.Store(&service)
	}
	return err == nil, err
}

// follow reloads within a second of an edit, and at SIGHUP whether or not there was one.
func (l *liveConfig) follow(ctx context.Context, rt *agentos.Runtime) {
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-hangUp:
			l.text = nil
		case <-tick:
		}
		changed, err := l.load()
		if changed {
			err = rt.Reload(l.Load().Config)
		}
		if err != nil {
			l.log.Error("keeps the old config", "error", err)
		} else if changed {
			if l.triggers != nil {
				l.triggers.Adopt(ctx, l.Load().Triggers)
			}
			l.log.Info("reloaded the config")
		}
	}
}
