// Package acp serves one agent or workflow to an editor, over the Agent Client Protocol.
// A session is a thread, and each prompt is a run.
package acp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/agentos/agentos"
	"github.com/agentos/agentos/internal/api"
	"github.com/agentos/agentos/internal/version"
	"github.com/agentos/agentos/journal"
)

// The most folders and sessions that one editor has open.
const maxFolders, maxSessions = 32, 1024

// A Reach runs fn with a client that works in a folder, and with what its runs have in common.
type Reach func(ctx context.Context, folder string, fn func(api.Client, api.NewRun) error) error

// Serve talks to an editor until its input or ctx ends, which cancels no run.
// Each write to out is one message, and they may be concurrent.
func Serve(ctx context.Context, reach Reach, in io.Reader, out io.Writer) {
	s := &server{reach: reach, folders: map[string]folder{}, sessions: map[sdk.SessionId]*session{}}
	var stop func()
	s.life, stop = context.WithCancel(ctx)
	screened, toConn := io.Pipe()
	s.conn = sdk.NewAgentSideConnection(s, out, screened)
	s.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() { toConn.CloseWithError(screen(in, toConn, out)) }()
	select {
	case <-s.conn.Done():
	case <-ctx.Done():
	}
	stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open.Wait()
}

type server struct {
	unsupported
	life  context.Context // holds the actor
	reach Reach
	conn  *sdk.AgentSideConnection

	mu       sync.Mutex
	folders  map[string]folder
	sessions map[sdk.SessionId]*session
	open     sync.WaitGroup // the folders
}

// A folder is where some sessions work.
type folder struct {
	dir    string
	client api.Client
	usual  api.NewRun
	opened time.Time
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "agentos", Version: version.Current()},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:         true,
			PromptCapabilities:  sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{Close: &sdk.SessionCloseCapabilities{}},
		},
	}, nil
}

// folder opens a folder, once, for as long as the editor stays.
func (s *server) folder(dir string) (folder, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f, ok := s.folders[dir]
	switch {
	case ok:
		return f, nil
	case !filepath.IsAbs(dir):
		return f, api.Invalid("cwd must be an absolute path, not %.200q", dir)
	case len(s.folders) >= maxFolders:
		return f, api.Invalid("at most %d folders can be open: start the agent again", maxFolders)
	}
	opened := make(chan error, 2)
	s.open.Go(func() {
		opened <- s.reach(s.life, dir, func(c api.Client, usual api.NewRun) error {
			me, err := api.Me.Call(s.life, c, api.Nothing{})
			if err != nil {
				return err
			}
			usual.Tenant = cmp.Or(usual.Tenant, me.Tenant, agentos.DefaultTenant)
			f = folder{dir, c, usual, time.Now()}
			opened <- nil
			<-s.life.Done()
			c.Drain()
			return nil
		})
	})
	if err := <-opened; err != nil {
		return folder{}, err
	}
	s.folders[dir] = f
	return f, nil
}

// session returns the session with an id. Given a folder, it opens one there if there is none.
func (s *server) session(id sdk.SessionId, in *folder) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.sessions[id] != nil:
	case in == nil:
		return nil, fmt.Errorf("session %.100q is not open, so load it first: %w", id, journal.ErrNotFound)
	case len(s.sessions) >= maxSessions:
		return nil, api.Invalid("at most %d sessions can be open: close some", maxSessions)
	default:
		s.sessions[id] = &session{folder: *in, id: id, life: s.life, conn: s.conn}
	}
	return s.sessions[id], nil
}

func (s *server) NewSession(_ context.Context, in sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	id := sdk.SessionId("acp-" + rand.Text())
	f, err := s.folder(in.Cwd)
	if err == nil {
		_, err = s.session(id, &f)
	}
	return sdk.NewSessionResponse{SessionId: id}, refusal(err)
}

func (s *server) LoadSession(_ context.Context, in sdk.LoadSessionRequest) (out sdk.LoadSessionResponse, _ error) {
	f, err := s.folder(in.Cwd)
	if err != nil {
		return out, refusal(err)
	}
	var page api.Page
	if in.SessionId != "" {
		page, err = api.Runs.Call(s.life, f.client, api.Search{Topic: string(in.SessionId), Name: f.usual.Name, Tenant: f.usual.Tenant, Limit: api.MaxPage})
	}
	if len(page.Runs) == 0 {
		return out, refusal(cmp.Or(err, fmt.Errorf("session %.100q of %s: %w", in.SessionId, f.usual.Name, journal.ErrNotFound)))
	}
	session, err := s.session(in.SessionId, &f)
	if slices.Reverse(page.Runs); err == nil {
		err = session.load(page.Runs)
	}
	return out, refusal(err)
}

func (s *server) Prompt(ctx context.Context, in sdk.PromptRequest) (out sdk.PromptResponse, _ error) {
	session, err := s.session(in.SessionId, nil)
	if err == nil {
		out.StopReason, err = session.prompt(ctx, in)
	}
	return out, refusal(err)
}

// CloseSession cancels what is under way, as the protocol has it. The thread can be loaded again.
func (s *server) CloseSession(ctx context.Context, in sdk.CloseSessionRequest) (out sdk.CloseSessionResponse, _ error) {
	err := s.Cancel(ctx, sdk.CancelNotification{SessionId: in.SessionId})
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sessions, in.SessionId)
	return out, refusal(err)
}

func (s *server) Cancel(_ context.Context, in sdk.CancelNotification) error {
	session, err := s.session(in.SessionId, nil)
	if err == nil {
		session.interrupt(context.Canceled)
	}
	return err
}

// refusal returns an error as the protocol has it.
func refusal(err error) error {
	if _, already := errors.AsType[*sdk.RequestError](err); already || err == nil {
		return err
	}
	codes := map[int]int{http.StatusUnauthorized: -32000, http.StatusNotFound: -32002, http.StatusBadRequest: -32602, http.StatusRequestEntityTooLarge: -32602}
	classified, status := api.Classify(err)
	return sdk.NewRequestError(cmp.Or(codes[status], -32603), classified.Message, classified)
}
