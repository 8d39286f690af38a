// Package microvm runs each job in a new virtual machine, on QEMU's microvm.
//
// The machine holds only busybox and copies of the job's folders. Those go in as
// a tar archive on a disk, and the job's own folder comes back the same way.
package microvm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/agentos/agentos/sandbox"
	"github.com/agentos/agentos/sandbox/internal/guest"
)

const qemu = "qemu-system-x86_64"

// Config says what the machine boots.
type Config struct {
	// Kernel is a Linux image. If its virtio drivers are modules, it is named
	// vmlinuz-VERSION and they are in /lib/modules/VERSION. The default is the one
	// in /boot that was built last, and a cloud kernel if there is one.
	Kernel string
	// Busybox is a static build. The default is the one in PATH.
	Busybox string
	// Emulate leaves KVM unused, for a host on which it is present but does not work.
	Emulate bool
}

type machines struct {
	Config

	mu     sync.Mutex
	initrd []byte // set once the back end is known to be ready
}

// New returns the sandbox, and starts nothing.
func New(c Config) sandbox.Sandbox { return &machines{Config: c} }

// Describe tells a model what a job has.
func (*machines) Describe() string {
	return "It runs in a virtual machine whose only language is sh, with busybox's commands (awk, sed, grep and so on)."
}

func (s *machines) Check() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.initrd != nil {
		return nil
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return fmt.Errorf("%w: a microVM needs Linux on x86-64, so choose another sandbox", sandbox.ErrMissing)
	}
	if err := s.prepare(); err != nil {
		return fmt.Errorf("%w: %w; install QEMU, a static busybox and a kernel (apt install qemu-system-x86 busybox-static linux-image-cloud-amd64)", sandbox.ErrMissing, err)
	}
	return nil
}

func (s *machines) prepare() error {
	if _, err := exec.LookPath(qemu); err != nil {
		return err
	}
	busybox, err := exec.LookPath(cmp.Or(s.Busybox, "busybox"))
	if err != nil {
		return err
	}
	kernel := cmp.Or(s.Kernel, newest("/boot/vmlinuz-*-cloud-*"), newest("/boot/vmlinuz-*"), "/boot/vmlinuz")
	f, err := os.Open(kernel)
	if err != nil {
		return err
	}
	f.Close()
	if s.initrd, err = buildInitrd(kernel, busybox); err == nil {
		s.Kernel = kernel
	}
	return err
}

func newest(pattern string) (path string) {
	paths, _ := filepath.Glob(pattern)
	var latest os.FileInfo
	for _, p := range paths {
		if info, err := os.Stat(p); err == nil && (latest == nil || info.ModTime().After(latest.ModTime())) {
			path, latest = p, info
		}
	}
	return path
}

func (s *machines) Run(ctx context.Context, job sandbox.Job) (int, error) {
	if err := cmp.Or(ctx.Err(), s.Check()); err != nil {
		return 0, err
	}
	if job.Language != sandbox.Shell {
		return 0, fmt.Errorf("the microvm sandbox runs only sh, not %q", job.Language)
	}
	job.Memory = cmp.Or(job.Memory, sandbox.DefaultMemory)
	job.Stdout, job.Stderr = cmp.Or(job.Stdout, io.Discard), cmp.Or(job.Stderr, io.Discard)
	view, err := guest.ViewOf(job)
	if err != nil {
		return 0, err
	}
	disk, err := unnamedFile()
	if err != nil {
		return 0, err
	}
	defer disk.Close()
	sent, err := send(ctx, disk, job, view)
	if err != nil {
		return 0, fmt.Errorf("copy the job's files into the microVM: %w", err)
	}
	status, err := s.boot(ctx, job, disk)
	if dir, ok := view.Dir(); ok && err == nil {
		if err = receive(ctx, io.NewSectionReader(disk, 0, job.Memory), dir, view, sent, job); err != nil {
			err = fmt.Errorf("copy the job's changes out of the microVM: %w", err)
		}
	}
	return status, err
}
