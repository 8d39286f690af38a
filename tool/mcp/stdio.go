package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/agentos/agentos/internal/process"
)

// farewell is how long a server has to exit after its input ends, before signals.
const farewell = 500 * time.Millisecond

var errExited = errors.New("it exited")

// stdio is the transport to a child process. The SDK's own gives up at the first
// line that is not a message, and cannot abandon a write that nobody reads.
type stdio struct {
	command process.Command
	noise   io.Writer
	running *sync.WaitGroup

	input  *io.PipeWriter
	output *io.PipeReader
	lines  *bufio.Reader
	outbox chan []byte
	exited chan struct{}
	kill   context.CancelFunc
}

func (s *stdio) Connect(context.Context) (sdk.Connection, error) {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	s.command.Stdin, s.command.Stdout = stdin, stdout
	s.input, s.output, s.lines = input, output, bufio.NewReaderSize(output, 64<<10)
	s.outbox, s.exited = make(chan []byte), make(chan struct{})
	ctx, kill := context.WithCancel(context.Background())
	s.kill = kill
	s.running.Go(func() {
		why := errExited
		if err := process.Run(ctx, s.command); err != nil {
			why = fmt.Errorf("%w: %w", errExited, err)
		}
		close(s.exited)
		stdin.Close()
		stdout.CloseWithError(why)
	})
	s.running.Go(s.feed)
	return s, nil
}

func (s *stdio) feed() {
	for {
		select {
		case line := <-s.outbox:
			_, _ = s.input.Write(line) // Read reports a server that is gone
		case <-s.exited:
			return
		}
	}
}

func (s *stdio) Write(ctx context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case s.outbox <- append(line, '\n'):
		deliveryOf(ctx).Add(1)
		return nil
	case <-s.exited:
		return errExited
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) {
	for {
		line, err := s.readLine()
		// A banner that lacks its newline shares a line with the next message.
		for _, start := range []int{0, bytes.IndexByte(line, '{')} {
			if start < 0 {
				continue
			}
			if message, err := jsonrpc.DecodeMessage(line[start:]); err == nil {
				s.note(line[:start])
				return message, nil
			}
		}
		s.note(line)
		if err != nil {
			return nil, err
		}
	}
}

func (s *stdio) note(text []byte) {
	if len(bytes.TrimSpace(text)) > 0 {
		_, _ = s.noise.Write(text)
	}
}

// readLine returns the next line, or a part of one that is too long to be a message.
func (s *stdio) readLine() (line []byte, _ error) {
	for len(line) <= maxMessage {
		part, err := s.lines.ReadSlice('\n')
		line = append(line, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
	if line[0] == '{' { // a call may be waiting for it
		return nil, fmt.Errorf("it sent a message over the limit of %d MiB", maxMessage>>20)
	}
	return line, nil
}

func (s *stdio) Close() error {
	s.input.Close()
	s.output.Close()
	time.AfterFunc(farewell, s.kill)
	return nil
}

func (*stdio) SessionID() string { return "" }
