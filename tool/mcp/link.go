package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentos/agentos/internal/version"
	"github.com/agentos/agentos/tool"
)

const (
	// maxMessage leaves room for a full result in base64, and its structured copy.
	maxMessage = 4 * tool.MaxOutput
	// noiseInErrors is how much of each output stream an error quotes.
	noiseInErrors = 1 << 10
	// codeRejected is the SDK's own code for a fault of the transport.
	codeRejected = -32005
)

// lastHandshake is the last version of MCP that opens with initialize. Later ones
// open with a request on which some older stdio servers hang or exit, so there we
// offer this first: a newer server refuses it cleanly.
const lastHandshake = "2025-11-25"

// A link is one connection to the server, which concurrent calls share.
type link struct {
	ready   chan struct{} // closed once session or err is set
	session *sdk.ClientSession
	err     error

	// A link takes no new calls once inUse ends, and closes after those that it has.
	inUse  context.Context
	retire context.CancelFunc

	stdout, stderr noise
}

// A delivery counts the messages of one operation that the server may have acted
// on. Transports find it in the context.
type delivery struct {
	atomic.Int32
	denied atomic.Pointer[denial]
}

type deliveryKey struct{}

func deliveryOf(ctx context.Context) *delivery {
	if d, ok := ctx.Value(deliveryKey{}).(*delivery); ok {
		return d
	}
	return new(delivery)
}

// use runs an operation on a live session. If it fails, inDoubt says whether the
// server may have carried it out.
func (s *set) use(ctx context.Context, op func(context.Context, *sdk.ClientSession) error) (inDoubt bool, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.mu.Lock()
	defer context.AfterFunc(s.life, cancel)()
	s.mu.Unlock()
	for first := true; ; first = false {
		l, err := s.connect(ctx)
		if err != nil {
			return false, s.explain(ctx, l, fmt.Errorf("could not connect: %w", err))
		}
		var d delivery
		if err = op(context.WithValue(ctx, deliveryKey{}, &d), l.session); err == nil {
			return false, nil
		}
		sent := d.Load() > 0
		// An error in an HTTP status may answer an attempt to resume, and not the call.
		if sent && refused(err) && !errors.Is(err, &jsonrpc.Error{Code: codeRejected}) {
			return false, s.explain(ctx, nil, err)
		}
		if sent || ctx.Err() == nil {
			l.retire()
		}
		stale := errors.Is(err, sdk.ErrConnectionClosed) || errors.Is(err, sdk.ErrSessionMissing) || errors.Is(err, errExited)
		if sent || !stale || !first {
			return sent, s.explain(ctx, l, err)
		}
	}
}

// refused reports whether err is the server's own answer.
func refused(err error) bool {
	answer, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && answer.Code != codeRejected
}

// A failure has a text that is fit to show, whatever its cause says.
type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.cause }

func (s *set) explain(ctx context.Context, l *link, err error) error {
	text := err.Error()
	if denied, ok := errors.AsType[*denial](err); ok {
		text = denied.Error()
	}
	if s.web != nil {
		text = s.web.mask(text)
	}
	text = fmt.Sprintf("MCP server %s: %s", s.config.Name, within(text, maxNoise))
	if l != nil {
		if printed := l.printed(noiseInErrors); printed != "" {
			text += "\n" + printed
		}
	}
	return &failure{text, errors.Join(err, ctx.Err())}
}

// connect returns the link in use, or starts one. A start is shared, so it does
// not end with the context of the caller that began it.
func (s *set) connect(ctx context.Context) (*link, error) {
	s.mu.Lock()
	if s.life.Err() != nil {
		s.mu.Unlock()
		return nil, errors.New("the client is closed")
	}
	if s.link == nil || s.link.inUse.Err() != nil {
		l := &link{ready: make(chan struct{})}
		l.inUse, l.retire = context.WithCancel(s.life)
		s.link = l
		s.running.Go(func() { s.keep(l) })
	}
	l := s.link
	s.mu.Unlock()
	select {
	case <-l.ready:
		return l, l.err
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return l, fmt.Errorf("%w: %w", errSlowStart, ctx.Err())
		}
		return l, ctx.Err()
	}
}

var errSlowStart = errors.New("it did not answer in time: check that it speaks MCP, or raise its timeout")

// keep opens a link, and returns once it is closed and its processes are gone.
func (s *set) keep(l *link) {
	if l.session, l.err = s.open(l); l.err != nil {
		l.retire()
		close(l.ready)
		return
	}
	close(l.ready)
	context.AfterFunc(l.inUse, func() { _ = l.session.Close() })
	_ = l.session.Wait() // the calls that it failed report why
	l.retire()
}

func (s *set) open(l *link) (session *sdk.ClientSession, err error) {
	if err := Check(s.config); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(s.life, s.config.patience())
	defer cancel()
	// With no capabilities, a server cannot ask for our model, our user or our folders.
	client := sdk.NewClient(&sdk.Implementation{Name: "agentos", Version: version.Current()},
		&sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	var d delivery
	ctx = context.WithValue(ctx, deliveryKey{}, &d)
	if s.web == nil {
		session, err = client.Connect(ctx, s.transport(l), &sdk.ClientSessionOptions{ProtocolVersion: lastHandshake})
	}
	if s.web != nil || refused(err) {
		session, err = client.Connect(ctx, s.transport(l), nil)
	}
	switch denied := d.denied.Load(); {
	case err != nil && denied != nil:
		err = denied // the SDK reports only its last attempt, with an older version
	case errors.Is(err, context.DeadlineExceeded):
		err = errSlowStart
	case err == nil && s.web != nil && session.InitializeResult().ProtocolVersion > lastHandshake:
		// The list tells the SDK which arguments to repeat in headers. Most calls need none.
		_, _ = listPages(ctx, session)
	}
	return session, err
}

func (s *set) transport(l *link) sdk.Transport {
	if s.web != nil {
		return s.web.transport()
	}
	command := s.config.command()
	command.Stderr = &l.stderr
	return &stdio{command: command, noise: &l.stdout, running: &s.running}
}
