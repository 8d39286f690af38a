package microvm

import (
	"bytes"
	"debug/elf"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed init.sh
var initScript []byte

// drivers are the modules that the machine may need, below /lib/modules/VERSION/kernel.
var drivers = []string{
	"drivers/virtio/virtio_ring", "drivers/virtio/virtio", "drivers/virtio/virtio_mmio", "drivers/block/virtio_blk",
	"drivers/char/virtio_console", "net/core/failover", "drivers/net/net_failover", "drivers/net/virtio_net",
}

func buildInitrd(kernel, busybox string) ([]byte, error) {
	program, err := os.ReadFile(busybox)
	if err != nil {
		return nil, err
	}
	if f, err := elf.NewFile(bytes.NewReader(program)); err != nil ||
		slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return nil, fmt.Errorf("%s is not a static program", busybox)
	}
	const folder, file = 0o40755, 0o100755
	var archive cpio
	for _, name := range []string{"bin", "dev", "etc", "proc", "tmp", "modules"} {
		archive.add(name, folder, nil)
	}
	archive.add("init", file, initScript)
	archive.add("bin/busybox", file, program)
	modules := filepath.Join("/lib/modules", strings.TrimPrefix(filepath.Base(kernel), "vmlinuz-"), "kernel")
	for i, driver := range drivers {
		paths, _ := filepath.Glob(filepath.Join(modules, driver+".ko*"))
		for _, path := range paths { // none, if it is built in
			module, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			archive.add(fmt.Sprintf("modules/%d-%s", i, filepath.Base(path)), file, module)
		}
	}
	archive.add("TRAILER!!!", 0, nil)
	return archive, nil
}

// cpio is an archive in the kernel's "newc" format.
type cpio []byte

func (c *cpio) add(name string, mode int, data []byte) {
	header := []byte("070701")
	// inode, mode, user, group, links, time, size, four device numbers, name size, checksum
	for _, field := range []int{len(*c), mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0} {
		header = fmt.Appendf(header, "%08x", field)
	}
	for _, part := range [][]byte{append(header, name+"\x00"...), data} {
		*c = append(append(*c, part...), make([]byte, -len(part)&3)...)
	}
}
