package transport

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// minCommandsPerWorker is the fewest commands whose parsing is worth waking another core.
const minCommandsPerWorker = 16

// inParallel calls do for each number below n. A session has few batches on their
// way, so parsing each on one core would limit a master's rate while other cores are idle.
// A panic reaches the caller, where it ends only the request.
func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			do(int(i))
		}
	}
	var workers sync.WaitGroup
	panics := make(chan any, 1)
	for range min(n/minCommandsPerWorker, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					select {
					case panics <- cause:
					default:
					}
				}
			}()
			work()
		})
	}
	work()
	workers.Wait()
	if len(panics) > 0 {
		panic(<-panics)
	}
}
