package allocator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/internal/resemble"
)

// standardNames has Mesos's own scalars, each with what other systems call it.
// A quota may name one of these before any agent has it.
var standardNames = map[string][]string{
	"cpus": {"cores", "cpu_cores", "vcpus", "vcores", "ncpus", "num_cpus", "processors"},
	"mem":  {"memory", "ram", "mem_mb", "memory_mb", "mem_gb", "memory_gb"},
	"disk": {"storage", "ephemeral_storage", "disk_space", "disk_mb", "disk_gb"},
	"gpus": {"nvidia.com/gpu", "amd.com/gpu", "ngpus", "num_gpus"},
}

// maxComparedNames bounds one batch's comparisons. Further names pass, and are marked like any that no agent has.
const maxComparedNames = 1024

// A QuotaNameCheck refuses quotas that misspell a resource. Its rule is a guess, so the leader applies it before the
// log and no replica does. It is for Allot's own server, and may change in any release.
type QuotaNameCheck struct {
	ledger   *ledger.View
	present  map[string]bool
	names    resemble.Names
	standard map[string]string // by its other name
	likely   map[string]string // the comparisons so far
}

// NewQuotaNameCheck returns the check for one batch.
func (v *View) NewQuotaNameCheck() *QuotaNameCheck {
	c := &QuotaNameCheck{ledger: v.ledger, present: map[string]bool{}, standard: map[string]string{}, likely: map[string]string{}}
	c.add(v.ledger.Total)
	return c
}

func (c *QuotaNameCheck) add(scalars resources.Quantities) {
	for name := range scalars.All() {
		if c.present[name] {
			continue
		}
		c.present[name] = true
		if len(c.present) > maxComparedNames {
			continue
		}
		c.names.Add(name)
		for _, other := range standardNames[name] {
			c.names.Add(other)
			c.standard[other] = name
		}
	}
}

// Next takes each command of the batch in order, since an agent may bring the resource that a later quota names.
func (c *QuotaNameCheck) Next(command Command) *Error {
	switch command := command.(type) {
	case AddAgent:
		c.add(command.Total.Quantities())
	case AddProvider:
		c.add(command.Total.Quantities())
	case UpdateAgent:
		c.add(cmp.Or(command.Total, &resources.Bag{}).Quantities())
	case SetQuota:
		var was ledger.QuotaSetting
		if r, found := c.ledger.Roles.Get(command.Role); found && r.Quota != nil {
			was = *r.Quota
		}
		if found := slices.Concat(c.misspelt("guarantees", command.Guarantees, was), c.misspelt("limits", command.Limits, was)); found != nil {
			return CodeInvalid.Errorf("%s", strings.Join(found[:min(len(found), 8)], " "))
		}
	}
	return nil
}

// misspelt passes the names that the quota already has, so that the rest of it can still be changed.
func (c *QuotaNameCheck) misspelt(field string, amounts map[string]float64, was ledger.QuotaSetting) (found []string) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		_, guaranteed := was.Guarantees[name]
		_, limited := was.Limits[name]
		if guaranteed || limited || c.present[name] || standardNames[name] != nil {
			continue
		}
		if _, compared := c.likely[name]; !compared && len(c.likely) < maxComparedNames {
			plain, _, _ := strings.Cut(name, "(") // A quota has no reservations.
			c.likely[name] = c.names.Like(plain)
		}
		if likely := c.likely[name]; likely != "" {
			if !c.present[likely] {
				likely = c.standard[likely]
			}
			found = append(found, fmt.Sprintf("%s: no agent has %q; did you mean %q?", field, name, likely))
		}
	}
	return found
}
