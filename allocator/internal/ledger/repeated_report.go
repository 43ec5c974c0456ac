package ledger

import (
	"github.com/allot/allot/allocator/internal/model"
)

// HasNoNews reports whether a report only says what the ledger has of an agent that waits for nothing. Most reports
// do, and then need no draft, and no cycle has to be run again for them.
func (v *View) HasNoNews(id string, r *Report) bool {
	a, known := v.Agents.Get(id)
	return known && v.Uses(skipRepeatedReports) && !v.Mirroring && a.State == model.Registered && len(r.Operations) == 0 &&
		!a.Busy() && !a.Overdrawn && a.RestoredAt == nil && a.Away.Empty() && a.ConfirmedVersion == a.Version &&
		(r.Version == nil || *r.Version == a.Version) && a.Total.Identical(r.Total)
}
