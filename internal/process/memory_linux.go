package process

import "strconv"

// memory returns the bytes that the tree holds, exactly if that is over limit.
//
// A limit on address space would break runtimes that reserve far more than they
// use and would not add up over processes, and an ordinary user may have no cgroup.
func (t *tree) memory(limit int64) int64 {
	if t.mark == nil {
		return 0 // it died before it was marked
	}
	var rough, exact int64
	resident := map[int]int64{}
	for pid := range t.mark.bearers() {
		resident[pid] = kilobytes(proc(strconv.Itoa(pid)+"/status"), "\nRssAnon:", "\nRssShmem:", "\nVmSwap:")
		rough += resident[pid]
	}
	if rough <= limit {
		return rough
	}
	// Forks share pages. Counting each once is slow, and a process can forbid it.
	for pid, bytes := range resident {
		if shares := proc(strconv.Itoa(pid) + "/smaps_rollup"); len(shares) > 0 {
			exact += kilobytes(shares, "\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:")
		} else if living(pid) {
			exact += bytes
		}
	}
	return exact
}

// kilobytes adds up rows that are in kB, and returns bytes.
func kilobytes(text []byte, labels ...string) (sum int64) {
	for _, label := range labels {
		sum += int64(number(text, label)) << 10
	}
	return sum
}
