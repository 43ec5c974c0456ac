package workload

import (
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/jepsen/internal/history"
)

func amounts(bag resources.Bag) history.Amounts {
	all := history.Amounts{}
	for r := range bag.All() {
		name := r.Name
		if r.Revocable {
			name += "!"
		} else if r.Reserved() {
			name += "@" + r.Role() + "#" + r.Reservations[0].Labels.Labels[0].Value
		}
		all[history.Resource(name)] += int64(r.Scalar)
	}
	return all
}
