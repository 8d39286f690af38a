package microvm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/agentos/agentos/internal/process"
	"github.com/agentos/agentos/sandbox"
)

// kernelMemory is what the machine gets beyond the job's own, in MiB.
const kernelMemory = 96

// ended matches the last thing that init says, once the disk holds the job's folder.
var ended = regexp.MustCompile(`agentos-status (\d{1,3})\.`)

// boot runs the machine until it resets, and returns the job's status.
func (s *machines) boot(ctx context.Context, job sandbox.Job, disk *os.File) (int, error) {
	initrd, err := unnamedFile()
	if err != nil {
		return 0, err
	}
	defer initrd.Close()
	archive, err := disk.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	// The disk's size bounds what the guest can make the host store.
	if _, err := initrd.Write(s.initrd); err != nil || disk.Truncate(job.Memory) != nil {
		return 0, errors.Join(errors.New("there is no room for the microVM's files"), err)
	}
	accelerator, clock := s.processor()
	kernelArgs := fmt.Sprintf("console=ttyS0 quiet panic=-1 reboot=t cryptomgr.notests archive_size=%d%s", archive, clock)
	args := []string{
		qemu, "-machine", "microvm,rtc=on,accel=" + accelerator, "-cpu", "qemu64,+rdrand", "-m", fmt.Sprint(job.Memory>>20 + kernelMemory),
		"-nodefaults", "-no-user-config", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-kernel", s.Kernel, "-initrd", shared(initrd), "-append", kernelArgs,
		"-drive", "id=disk,if=none,format=raw,cache=unsafe,file=" + shared(disk), "-device", "virtio-blk-device,drive=disk",
		"-device", "virtio-serial-device",
	}
	if job.Network {
		args = append(args, "-netdev", "user,id=net", "-device", "virtio-net-device,netdev=net")
	}
	var copying sync.WaitGroup
	defer copying.Wait()
	for i, to := range []io.Writer{job.Stdout, job.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		defer w.Close()
		copying.Go(func() {
			_, _ = io.Copy(to, r) // if the writer fails, the rest is lost
			r.Close()
		})
		args = append(args, "-chardev", fmt.Sprintf("file,id=out%d,path=%s", i, shared(w)),
			"-device", fmt.Sprintf("virtserialport,chardev=out%d,nr=%d", i, i+1))
	}

	console, problems := process.NewCapture(2<<10), process.NewCapture(2<<10)
	err = process.Run(ctx, process.Command{Args: args, Env: process.Environ(nil), Key: job.Key, Stdout: console, Stderr: problems})
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if err != nil {
		return 0, fmt.Errorf("run QEMU: %w: %s", err, strings.TrimSpace(problems.String()))
	}
	match := ended.FindStringSubmatch(console.String())
	if match == nil {
		return 0, fmt.Errorf("the microVM stopped before its job was done, so its changes are lost: %s", strings.TrimSpace(console.String()))
	}
	return strconv.Atoi(match[1])
}

var megahertz = regexp.MustCompile(`cpu MHz\s*: (\d+)`)

// processor chooses KVM or emulation. An emulated kernel is told the speed of its
// clock, because on a busy host it fails to measure that, and hangs.
func (s *machines) processor() (accelerator, kernelArgs string) {
	if !s.Emulate {
		if kvm, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0); err == nil {
			kvm.Close()
			return "kvm", ""
		}
	}
	speed := "2000"
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := megahertz.FindSubmatch(info); match != nil {
		speed = string(match[1])
	}
	return "tcg", " tsc=reliable tsc_early_khz=" + speed + "000"
}

// unnamedFile returns a file that not even a SIGKILL leaves behind.
func unnamedFile() (*os.File, error) {
	f, err := os.CreateTemp("", "agentos-microvm-")
	if err == nil {
		_ = os.Remove(f.Name()) // it is empty, and works as well with a name
	}
	return f, err
}

// shared returns a path by which QEMU can open a file of ours.
func shared(f *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd()) }
