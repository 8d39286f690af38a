package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/signal"
	"strings"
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
	if strings.HasPrefix(strings.TrimSpace(s.AdminToken), agentos.TokenPrefix) { // left in the shell by a client, and perhaps revoked since
		log.Warn("AGENTOS_TOKEN is an issued token, so it keeps its own roles and is not made an admin's")
		s.AdminToken = ""
	}
	listener, address, err := live.listen(s)
	if err != nil {
		return err
	}
	defer listener.Close()
	if s.Runtime, err = agentos.Open(ctx, live.Load().Config); err != nil {
		return err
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
		s.AdminToken = "aosa_" + strings.ToLower(rand.Text())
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
