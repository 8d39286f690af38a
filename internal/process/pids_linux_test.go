package process

import (
	"os"
	"slices"
	"testing"
)

func TestPidsListsAllWhenIdsMayHaveWrapped(t *testing.T) {
	for name, m := range map[string]moment{
		"the last id is lower": {pid: lastPID() + 100_000, forks: forks()},
		"many forks since":     {pid: lastPID(), forks: forks() - 2*fewForks},
		"forks are unknown":    {pid: lastPID()},
	} {
		if !slices.Contains(slices.Collect(m.pids()), os.Getpid()) {
			t.Errorf("%s: an older process is left out", name)
		}
	}
}
