package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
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

	"github.com/spf13/cobra"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/config"
	"github.com/agentos/agentos/internal/improve"
	"github.com/agentos/agentos/internal/server"
	"github.com/agentos/agentos/internal/trigger"
	"github.com/agentos/agentos/internal/view"
)

// minToken is the shortest admin token that may face a network.
const minToken = 16

// nodeNotice lets a balancer that probes each second see a node fail twice before it stops listening.
const nodeNotice = 3 * time.Second

type serveFlags struct{ listen, cert, key, logFormat string }

func (a *app) serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run workers, the HTTP API and the console",
		Long: `Run workers, the HTTP API and the console.

It resumes unfinished work, follows edits to the config, and drains on SIGTERM. AGENTOS_TOKEN is its
admin token; without that it makes one, which lasts until it stops, and prints a sign-in link.`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.serve(f) },
	}
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:7600", "listen on `HOST:PORT`")
	cmd.Flags().StringVar(&f.cert, "tls-cert", "", "serve HTTPS with the certificate in this PEM `FILE`")
	cmd.Flags().StringVar(&f.key, "tls-key", "", "the `FILE` with its private key")
	cmd.Flags().StringVar(&f.logFormat, "log-format", "text", "write the log as text or as json")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func (a *app) serve(f serveFlags) error {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer restore()
	context.AfterFunc(ctx, restore) // a second signal kills it, as safely as any crash
	log, err := logger(a.err, f.logFormat)
	if err != nil {
		return err
	}
	live := &liveConfig{loader: a.loader(), flags: f, log: log}
	live.loader.Keyless = func(err error) { live.log.Warn(err.Error()) }
	if live.path, err = a.configPath(); err == nil {
		_, err = live.load()
	}
	if err != nil {
		return usageError{err}
	}
	s := &server.Server{Settings: func() config.Server { return live.Load().Server }, AdminToken: os.Getenv("AGENTOS_TOKEN"), Log: live.log}
	listener, address, err := live.listen(s)
	if err != nil {
		return err
	}
	defer listener.Close()
	if s.Runtime, err = agentos.Open(ctx, live.Load().Config); err != nil {
		return err
	}
	if t, err := s.Runtime.Authenticate(ctx, agentos.HashToken(s.AdminToken)); err == nil { // left in the shell by a client
		log.Warn("AGENTOS_TOKEN is an issued token, so it keeps its own roles and is not made an admin's", "name", t.Name)
		s.AdminToken = ""
	}
	stop, err := monitor(ctx, s, live.Load().Origin.File)
	if err != nil {
		return errors.Join(err, s.Runtime.Close())
	}
	live.triggers = &trigger.Service{Runtime: s.Runtime, Address: address, Log: live.log}
	live.triggers.Adopt(ctx, live.Load().Triggers)
	s.Hooks = live.triggers
	if f.logFormat == "json" {
		log.Info("serving", "config", live.Load().Origin.File, "address", address)
	} else {
		a.err.printf("AgentOS serves %s at %s\n", view.Plain(live.Load().Origin.File), address)
	}
	inCluster := live.loader.DatabaseURL() != ""
	if inCluster {
		s.Notice = nodeNotice
	}
	if s.AdminToken == "" {
		if inCluster {
			log.Warn("the token below works on this node alone: behind a balancer, give every node the same AGENTOS_TOKEN")
		}
		s.AdminToken = "aos_" + strings.ToLower(rand.Text())
		a.err.printf("Sign in: %s/#token=%s\n", cmp.Or(strings.TrimSuffix(live.Load().Server.URL, "/"), address), s.AdminToken)
	}
	go saveMemory(ctx)
	go live.follow(ctx, s.Runtime)
	go improve.Guard(ctx, s.Runtime, live.log)
	err = s.Serve(ctx, listener)
	live.triggers.Close()
	stop()
	return errors.Join(err, s.Runtime.Close())
}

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
