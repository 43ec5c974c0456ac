package inspect

import (
	"maps"
	"slices"

	"github.com/allot/allot/allocator/internal/ledger"
)

// UnknownResources returns the names in a role's quota that no agent has as a scalar, sorted.
func UnknownResources(v *ledger.View, r *ledger.Role) []string {
	if r.Quota == nil {
		return nil
	}
	names := Numbers(r.Guarantees.All())
	maps.Copy(names, Numbers(r.Limits.All()))
	maps.DeleteFunc(names, func(name string, _ float64) bool { return v.Total.Get(name) > 0 })
	return slices.Sorted(maps.Keys(names))
}
