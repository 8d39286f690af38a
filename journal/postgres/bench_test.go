package postgres

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agentos/agentos/internal/testenv"
	"github.com/agentos/agentos/journal"
	"github.com/agentos/agentos/model"
)

// BenchmarkSteps has 256 tasks, spread over some stores, each append a step at a time to a server that syncs.
func BenchmarkSteps(b *testing.B) {
	const tasks = 256
	server := testenv.StartPostgres(b, "fsync=on")
	step := []journal.Payload{
		journal.ToolFinished{Output: strings.Repeat("x", 1024)}, journal.ModelRequested{},
		journal.ModelReplied{Spend: journal.Spend{Model: "m", Usage: &model.Usage{Input: 1}}}, journal.ToolStarted{},
	}
	for _, nodes := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			url, err := server.Database()
			check(b, err)
			stores := make([]*Store, nodes)
			for i := range stores {
				stores[i] = open(b, url)
			}
			var taken atomic.Int64
			var wg sync.WaitGroup
			b.ResetTimer()
			for i := range tasks {
				wg.Go(func() {
					s, id := stores[i%nodes], fmt.Sprint(i)
					err := s.Append(b.Context(), appending(id, 0, journal.TaskCreated{}, journal.TaskClaimed{}))
					for seq := int64(2); err == nil && taken.Add(1) <= int64(b.N); seq += int64(len(step)) {
						err = s.Append(b.Context(), appending(id, seq, step...))
					}
					if err != nil {
						b.Error(err)
					}
				})
			}
			wg.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "steps/s")
		})
	}
}
