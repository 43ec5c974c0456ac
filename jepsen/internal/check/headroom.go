package check

import "github.com/allot/allot/jepsen/internal/history"

// headroomIsKept checks that the offers to roles without a guarantee left enough for those with one.
//
// All the offers in a ledger stood when the newest of them was made. Losing an agent since then takes no offer
// back, so every agent counts that can have been registered then. One that is recovering cannot, as a new
// master rescinds all offers.
func (v *Verdict) headroomIsKept(ledgers []history.Ledger, guarantees map[string]history.Amounts) {
	needed := history.Amounts{}
	for _, guarantee := range guarantees {
		for r, amount := range guarantee {
			needed[r] += amount
		}
	}
	goneAt := map[string]uint64{}
	for _, l := range byIndex(ledgers) {
		for id, agent := range l.Agents {
			if agent.State == "gone" && goneAt[id] == 0 {
				goneAt[id] = l.Index
			}
		}
		for r, need := range needed {
			offered, newest := offeredToOthers(l, r, guarantees)
			if offered == 0 {
				continue
			}
			var total int64
			for id, agent := range l.Agents {
				if agent.State != "recovering" && (goneAt[id] == 0 || goneAt[id] >= newest) {
					total += agent.Total[r]
				}
			}
			v.expect(total-offered >= need, "at index %d, offers had %d of at most %d thousandths of %s, and guarantees need %d", newest, offered, total, r, need)
		}
	}
}

// offeredToOthers adds up a resource in the offers to roles without a guarantee of it, and gives the index of the newest.
func offeredToOthers(l history.Ledger, r history.Resource, guarantees map[string]history.Amounts) (sum int64, newest uint64) {
	for _, agent := range l.Agents {
		for _, h := range agent.Holdings {
			if isOffer(h) && h.Amounts[r] > 0 && guarantees[h.Role][r] == 0 {
				sum, newest = sum+h.Amounts[r], max(newest, h.Offered)
			}
		}
	}
	return sum, newest
}
