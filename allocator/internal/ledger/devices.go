package ledger

import (
	"slices"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// MaxDevices is the most devices of one name that members can use on one agent.
const MaxDevices = 1024

// A Booking is a member's part of some devices on its agent: all of each, or a fraction of one.
type Booking struct {
	Name    string
	Indexes []int
	Each    resources.Scalar
}

func (b Booking) amount() resources.Scalar { return b.Each * resources.Scalar(len(b.Indexes)) }

// DeviceNames returns the sorted names of the resources that come in units.
func (p *policy) DeviceNames() []string {
	if p.Devices == nil {
		return defaultDevices
	}
	return p.Devices
}

var defaultDevices = []string{"gpus"}

// IsDeviceAmount reports whether an amount is whole devices, or a fraction of one.
func IsDeviceAmount(amount resources.Scalar) bool {
	return amount < resources.Unit || amount%resources.Unit == 0
}

func (v *View) checkDeviceAmounts(groups []model.Group) error {
	for i, g := range groups {
		for _, name := range v.Policy.DeviceNames() {
			if amount := g.Resources.Quantities().Get(name); !IsDeviceAmount(amount) || amount > MaxDevices*resources.Unit {
				return model.CodeInvalid.Errorf("groups[%d].resources: %v of %q is neither up to %d whole devices nor a fraction of one", i, amount, name, MaxDevices)
			}
		}
	}
	return nil
}

func firmAmount(bag resources.Bag, name string) resources.Scalar {
	return bag.Filter(isFirm).Quantities().Get(name)
}

// FreeDevices returns what some holdings leave of each of a total's devices of one name. An allocation
// through an offer names no device, so it takes whole ones, from the highest index down.
func FreeDevices(total resources.Bag, holdings []*Holding, name string) []resources.Scalar {
	n := int(min(firmAmount(total, name)/resources.Unit, MaxDevices))
	if n == 0 {
		return nil
	}
	free, unnamed := slices.Repeat([]resources.Scalar{resources.Unit}, n), resources.Scalar(0)
	for _, h := range holdings {
		amount := firmAmount(h.Resources, name)
		if h.Run != nil {
			amount -= Book(free, name, h.Run.Devices)
		}
		unnamed += (max(amount, 0) + resources.Unit - 1) / resources.Unit
	}
	for i := n - 1; i >= 0 && unnamed > 0; i-- {
		if free[i] == resources.Unit {
			free[i], unnamed = 0, unnamed-1
		}
	}
	return free
}

// namedDevices has what is free of each device, for the few names that have been asked for.
type namedDevices []devicesOfName

type devicesOfName struct {
	name string
	free []resources.Scalar
}

func (all namedDevices) get(name string) []resources.Scalar {
	for _, d := range all {
		if d.name == name {
			return d.free
		}
	}
	return nil
}

// load is get, and works out the devices of a name that it does not have.
func (all *namedDevices) load(name string, workOut func() []resources.Scalar) []resources.Scalar {
	free := all.get(name)
	if free == nil {
		if free = workOut(); free != nil {
			*all = append(*all, devicesOfName{name, free})
		}
	}
	return free
}

// Book takes the bookings of one name from what is free of each device, and returns their amount.
func Book(free []resources.Scalar, name string, bookings []Booking) (amount resources.Scalar) {
	for _, b := range bookings {
		if b.Name != name {
			continue
		}
		amount += b.amount()
		for _, i := range b.Indexes {
			if i < len(free) {
				free[i] = max(0, free[i]-b.Each)
			}
		}
	}
	return amount
}

// HasRoomFor reports whether each device of a booking has enough free.
func (b Booking) HasRoomFor(free []resources.Scalar) bool {
	return !slices.ContainsFunc(b.Indexes, func(i int) bool { return i >= len(free) || free[i] < b.Each })
}

// sharedRest is what members leave of the devices that they share, as far as it is available. Nobody else can use it.
// A device counts as reserved if the resources of its first member are.
func (a *Agent) sharedRest() (rest resources.Bag) {
	type device struct {
		name  string
		index int
	}
	type shared struct {
		name  string
		first *Holding
		left  resources.Scalar
	}
	const usual = 8 // So many need no memory from the heap.
	positions, all := make(map[device]int, usual), make([]shared, 0, usual)
	for i := 0; a.runs > 0 && i < len(a.Holdings); i++ {
		h := a.Holdings[i]
		for j := 0; h.Run != nil && j < len(h.Run.Devices); j++ {
			b := h.Run.Devices[j]
			if b.Each == resources.Unit {
				continue
			}
			key := device{b.Name, b.Indexes[0]}
			if _, seen := positions[key]; !seen {
				positions[key], all = len(all), append(all, shared{b.Name, h, resources.Unit})
			}
			all[positions[key]].left -= b.Each
		}
	}
	var wanted resources.Bag
	for _, d := range all {
		if d.left > 0 {
			r := wholeDevice(d.first.Resources, d.name)
			r.Scalar = d.left
			wanted = wanted.Add(BagOf(r))
		}
	}
	if wanted.Empty() {
		return rest
	}
	if a.Available.Contains(wanted) {
		return wanted
	}
	rest = a.Available.Intersect(wanted)
	others := a.Available.Sub(rest).Filter(func(k *resources.Kind) bool { return isFirm(k) && !isDiscrete(k) })
	return rest.Add(others.Cut(wanted.Sub(rest).Quantities()))
}

// wholeDevice is one device of the kind that a bag has under some name.
func wholeDevice(bag resources.Bag, name string) resources.Resource {
	device := resources.Resource{Kind: resources.Kind{Name: name, Type: resources.TypeScalar}, Scalar: resources.Unit}
	for r := range bag.All() {
		if r.Name == name && r.Type == resources.TypeScalar && r.Disk == nil {
			device.Kind = r.Kind
		}
	}
	return device
}

// lostHeadroom is the part of sharedRest that could otherwise serve a guarantee, with and without the preemptible members.
func (a *Agent) lostHeadroom() (lost, firm resources.Quantities) {
	if a.runs == 0 || a.State != model.Registered || a.Draining() || !slices.ContainsFunc(a.Holdings, (*Holding).sharesDevice) {
		return lost, firm
	}
	lost = a.sharedRest().Filter(IsPlain).Quantities()
	if !slices.ContainsFunc(a.Holdings, (*Holding).Preemptible) {
		return lost, lost
	}
	return lost, a.Without((*Holding).Preemptible).sharedRest().Filter(IsPlain).Quantities()
}

func (h *Holding) sharesDevice() bool {
	return h.Run != nil && slices.ContainsFunc(h.Run.Devices, func(b Booking) bool { return b.Each < resources.Unit })
}

// Without returns a record from which some members have gone. It serves only for asking what is on offer.
func (a *Agent) Without(gone func(*Holding) bool) *Agent {
	rest := *a
	rest.Holdings = nil
	var left []*Holding
	for _, h := range a.Holdings {
		if gone(h) {
			left = append(left, h)
		} else {
			rest.Holdings = append(rest.Holdings, h)
		}
	}
	rest.Available = a.Available.Add(Sum(left))
	return &rest
}

// Headroom is what a slot on an agent takes from the headroom. That is its plain resources, except that a fraction takes
// all of a device that was whole, and nothing more of one that was shared already. It is given what is free of each device.
func (slot *Slot) Headroom(a *Agent, free func(name string) []resources.Scalar) resources.Quantities {
	plain := slot.Resources.Filter(IsPlain)
	for _, b := range slot.Devices {
		if b.Each == resources.Unit || plain.Size(b.Name) == 0 {
			continue
		}
		others := plain.Filter(func(k *resources.Kind) bool { return k.Name != b.Name })
		if free(b.Name)[b.Indexes[0]] == resources.Unit {
			plain = others.Add(BagOf(wholeDevice(plain, b.Name)))
		} else if !a.Total.Any(func(k *resources.Kind) bool { return k.Name == b.Name && k.Reserved() }) {
			plain = others
		}
	}
	return plain.Quantities()
}
