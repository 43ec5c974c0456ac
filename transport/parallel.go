package transport

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// leastShare is the fewest commands whose parsing is worth waking another core.
const leastShare = 16

// inParallel calls do for each number below n. A session waits for its one
// batch, so the time to parse that bounds a master's rate, however many cores are idle.
// A panic reaches the caller, where it ends only the request.
func inParallel(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := next.Add(1) - 1; i < int64(n); i = next.Add(1) - 1 {
			do(int(i))
		}
	}
	var helpers sync.WaitGroup
	panics := make(chan any, 1)
	for range min(n/leastShare, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(func() {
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
	if helpers.Wait(); len(panics) > 0 {
		panic(<-panics)
	}
}
