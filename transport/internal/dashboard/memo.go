package dashboard

import (
	"sync"
	"time"
)

// restFactor keeps the work behind one memo to a twentieth of a core, however many people watch.
const restFactor = 19

// A Memo shares a value that is costly to work out. The zero value is ready.
type Memo[T any] struct {
	mu      sync.Mutex
	value   T
	expires time.Time
}

// Get returns the last value, until that is many times older than it took to compute.
func (m *Memo[T]) Get(compute func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if start := time.Now(); !start.Before(m.expires) {
		m.value = compute()
		m.expires = time.Now().Add(restFactor * time.Since(start))
	}
	return m.value
}
