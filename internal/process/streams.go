package process

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"time"
)

// streams are a child's standard pipes. With those of [exec.Cmd], Wait would not
// return while a background process holds one open.
type streams struct {
	ours, theirs []*os.File
	drained      chan struct{}
}

func connect(cmd *exec.Cmd, c Command) (_ *streams, err error) {
	s := &streams{drained: make(chan struct{})}
	var copying sync.WaitGroup
	defer func() {
		go func() {
			copying.Wait()
			close(s.drained)
		}()
		if err != nil {
			s.handOver()
			s.close()
		}
	}()

	if c.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		cmd.Stdin, s.theirs, s.ours = r, append(s.theirs, r), append(s.ours, w)
		go func() {
			_, _ = io.Copy(w, c.Stdin) // a program may leave its input unread
			w.Close()
		}()
	}
	output := func(to io.Writer) (io.Writer, error) {
		if to == nil {
			return nil, nil
		}
		r, w, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		s.theirs, s.ours = append(s.theirs, w), append(s.ours, r)
		copying.Go(func() {
			_, _ = io.Copy(to, r) // if the writer fails, the program sees a broken pipe
			r.Close()
		})
		return w, nil
	}
	if cmd.Stdout, err = output(c.Stdout); err != nil {
		return nil, err
	}
	if cmd.Stderr, err = output(c.Stderr); err != nil {
		return nil, err
	}
	return s, nil
}

// handOver closes our copies of the child's ends, so that its exit ends the output.
func (s *streams) handOver() {
	for _, f := range s.theirs {
		f.Close()
	}
}

// drain waits, up to limit, for the end of the output.
func (s *streams) drain(limit time.Duration) {
	select {
	case <-s.drained:
	case <-time.After(limit):
	}
}

// close collects what a dead tree left in the pipes.
func (s *streams) close() {
	s.drain(patience)
	for _, f := range s.ours {
		f.Close()
	}
	<-s.drained
}
