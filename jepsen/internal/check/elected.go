package check

import (
	"math"

	"github.com/allot/allot/jepsen/internal/history"
)

// Elected checks that two elected masters can never both write, and that no candidate wins while a lease is live.
// It also checks all that [Fenced] does.
func Elected(h *history.History) Verdict {
	v := Fenced(h)
	v.Checker = "elected"
	writes := map[uint64][]history.Op{}
	for _, op := range h.Ops {
		if op.Epoch > 0 && op.Outcome == history.OK && op.Kind != history.Open {
			writes[op.Epoch] = append(writes[op.Epoch], op)
		}
	}
	for i, old := range h.Requests.Terms {
		// A lease starts over no sooner than a write is called, and cluster time never outruns real time.
		renewed, lastIndex := old.Stood, uint64(0)
		for _, op := range writes[old.Epoch] {
			renewed, lastIndex = max(renewed, op.Call), max(lastIndex, op.Index)
		}
		for j, next := range h.Requests.Terms {
			if i == j || next.Epoch < old.Epoch {
				continue
			}
			v.expect(next.Epoch > old.Epoch, "%s and %s both won epoch %d", old.Name, next.Name, old.Epoch)
			v.expect(next.Won >= renewed+old.Lease || old.Resigned && next.Won >= old.End,
				"epoch %d had been won by %v, though epoch %d renewed its lease of %v after %v", next.Epoch, next.Won, old.Epoch, old.Lease, renewed)
			firstIndex := uint64(math.MaxUint64)
			for _, op := range writes[next.Epoch] {
				firstIndex = min(firstIndex, op.Index)
			}
			v.expect(lastIndex < firstIndex, "epoch %d wrote at index %d, and epoch %d already at %d", old.Epoch, lastIndex, next.Epoch, firstIndex)
		}
	}
	return v
}
