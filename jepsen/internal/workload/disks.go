package workload

import (
	"slices"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/jepsen/internal/history"
)

// diskSize is that of every reservation, volume and disk, so an offer has all of one or none.
const diskSize = 100 * resources.Unit

// disks are an agent's own disk, and its provider's pool.
var disks = resources.MustParse("disk:200").Add(bagOf(resources.Resource{
	Kind:   resources.Kind{Name: "disk", Type: resources.TypeScalar, Provider: "storage", Disk: pool},
	Scalar: 3 * diskSize,
}))

var pool = &resources.Disk{Source: &resources.Source{Type: resources.SourceRaw, Profile: new("fast")}}

// diskID is empty unless a provider has made the disk.
func diskID(k *resources.Kind) string {
	if k.Disk == nil || k.Disk.Source == nil || k.Disk.Source.ID == nil {
		return ""
	}
	return *k.Disk.Source.ID
}

// useDisk answers an offer by doing something with one of its disks. It reports false if there is none.
func (m *master) useDisk(offer allocator.Event, accept allocator.Accept) bool {
	away := m.providerIsAway(offer.Agent) // Its offers stay, but cannot be used.
	choices := slices.Collect(offer.Resources.Filter(func(k *resources.Kind) bool { return k.Name == "disk" && (!away || k.Provider == "") }).All())
	if len(choices) == 0 {
		return false
	}
	disk := choices[m.IntN(len(choices))]
	disk.Scalar = diskSize
	switch {
	case disk.Persistent() && m.IntN(2) == 0:
		accept.Use = []allocator.Launch{{Executor: m.newName("task"), Resources: bagOf(disk)}}
	case disk.Persistent():
		accept.Operations = []resources.Operation{{Type: resources.OpDestroy, Resources: []resources.Resource{disk}}}
		m.do(history.Op{Kind: history.Accept, Key: offer.ID, Destroys: disk.Disk.Persistence.ID}, accept)
		return true
	case disk.Reserved() && m.IntN(4) == 0:
		m.unreserveOffer(accept, disk)
		return true
	default:
		accept.Operations = m.buildOn(disk)
	}
	m.accept(offer, accept)
	return true
}

// buildOn returns operations that reserve a disk, or make a volume of it, or have its provider convert it. Some depend on others.
func (m *master) buildOn(disk resources.Resource) (operations []resources.Operation) {
	if !disk.Reserved() && (disk.Provider == "" || m.IntN(3) > 0) {
		reserve := resources.Reserve(bagOf(disk), labelled(db, m.newName("reservation")))
		operations, disk = append(operations, reserve), reserve.Resources[0]
	}
	next := resources.Operation{Resources: []resources.Resource{disk}}
	switch made := diskID(&disk.Kind) != ""; {
	case disk.Provider != "" && !made:
		next.Type, next.TargetType = resources.OpCreateDisk, resources.SourceMount
	case made && (!disk.Reserved() || m.IntN(2) == 0):
		next.Type = resources.OpDestroyDisk
	default:
		volume := &resources.Disk{Persistence: &resources.Persistence{ID: m.newName("volume")}, Volume: &resources.Volume{ContainerPath: "data", Mode: "RW"}}
		if made {
			volume.Source = disk.Disk.Source
		}
		next.Type, next.Resources[0].Disk = resources.OpCreate, volume
	}
	return append(operations, next)
}
