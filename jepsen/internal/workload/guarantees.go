package workload

import (
	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/jepsen/internal/history"
)

// Only the fleet has bandwidth, and it is only ever offered, so no failed operation can take a guarantee's headroom.
var bandwidth = resources.MustParse("bandwidth:10")

// guarantees take more than half of the fleet's bandwidth. The role "standby" has no framework.
var guarantees = []struct {
	role   string
	amount int64
}{{web, 12}, {"standby", 23}}

// guarantee sets the guarantees, unless an earlier master has. No agent may register before it has succeeded.
func (m *master) guarantee() bool {
	m.fleet.Lock()
	done := m.fleet.guaranteed
	m.fleet.Unlock()
	if done {
		return true
	}
	byRole := map[string]history.Amounts{}
	for _, g := range guarantees {
		if !m.do(history.Op{Key: g.role}, allocator.SetQuota{Role: g.role, Guarantees: map[string]float64{"bandwidth": float64(g.amount)}}) {
			return false
		}
		byRole[g.role] = history.Amounts{"bandwidth": g.amount * 1000}
	}
	m.recorder.With(func(h *history.History) { h.Fleet.Guarantees = byRole })
	m.fleet.Lock()
	defer m.fleet.Unlock()
	m.fleet.guaranteed = true
	return true
}
