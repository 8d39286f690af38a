package process

import (
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A tree is a job object. Windows ends its processes when its one handle closes,
// as it does when this process dies.
type tree struct {
	job windows.Handle
}

func start(cmd *exec.Cmd, _ Command) (*tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	t := &tree{job}
	if err := t.launch(cmd); err != nil {
		t.kill()
		return nil, err
	}
	return t, nil
}

func (t *tree) launch(cmd *exec.Cmd) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	// A new group does not hear the console's Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return err
	}
	// The program is already running, and may have ended, so a failure to join the
	// job must not read as a failure to start.
	_ = cmd.Process.WithHandle(func(handle uintptr) {
		if windows.AssignProcessToJobObject(t.job, windows.Handle(handle)) != nil {
			_ = windows.TerminateProcess(windows.Handle(handle), 1)
		}
	})
	return nil
}

// terminate does nothing: Windows has no SIGTERM.
func (*tree) terminate() {}

func (t *tree) kill() { _ = windows.CloseHandle(t.job) }
