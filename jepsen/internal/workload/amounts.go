package workload

import (
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/jepsen/internal/history"
)

func amounts(bag resources.Bag) history.Amounts {
	all := history.Amounts{}
	for r := range bag.All() {
		name := r.Name
		if r.Provider != "" {
			name += "/" + r.Provider
		}
		if id := diskID(&r.Kind); id != "" {
			name += "=" + id
		}
		if r.Persistent() {
			name += "+" + r.Disk.Persistence.ID
		}
		if r.Revocable {
			name += "!"
		} else if r.Reserved() {
			name += "@" + r.Role() + "#" + label(r)
		}
		all[history.Resource(name)] += int64(r.Scalar)
	}
	return all
}

func label(reserved resources.Resource) string {
	return reserved.Reservations[0].Labels.Labels[0].Value
}

// bagOf is for resources that come from a bag or an operation, and so are well-formed.
func bagOf(list ...resources.Resource) resources.Bag {
	bag, _ := resources.New(list...)
	return bag
}
