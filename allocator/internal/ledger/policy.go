package ledger

import (
	"time"

	"github.com/allot/allot/allocator/internal/model"
	"github.com/allot/allot/allocator/resources"
)

// policy is the settings that hold for the whole cluster.
type policy struct {
	Minimum           []map[string]float64
	Excludes          []string // sorted
	FilterGPUs        bool
	Region            string
	Interval          time.Duration
	NestedQuota       bool
	OfferTimeout      time.Duration
	ReregisterTimeout time.Duration
	RemovalLimit      float64
	RemovalsPerSecond float64
	Oversubscription  model.Oversubscription
	Allowlist         []string // sorted; nil allows all
	Paused            bool
	Devices           []string // sorted; nil is the default

	PreemptForFairShare bool
	MinRun              time.Duration
	EvictionAlarm       time.Duration // zero is the default
	ShareHalfLife       time.Duration

	// Changed is the serial of the latest change to a setting, a quota or the
	// headroom. The grants of an older plan are checked against those again.
	Changed uint64
}

func defaultPolicy() policy {
	return policy{
		Minimum:           []map[string]float64{{"cpus": 0.01}, {"mem": 32}},
		FilterGPUs:        true,
		Interval:          time.Second,
		NestedQuota:       true,
		ReregisterTimeout: 10 * time.Minute,
		RemovalLimit:      1,
		Oversubscription:  model.Oversubscription{Estimator: model.EstimatorOff},
	}
}

// Offerable reports whether a cycle may offer what is on an agent.
func (p *policy) Offerable(a *Agent) bool { return p.Withholds(a) == "" }

// Withholds says why not, or is empty.
func (p *policy) Withholds(a *Agent) model.Cause {
	switch {
	case a.State != model.Registered:
		return model.CauseAgentAway
	case a.Draining():
		return model.CauseAgentDraining
	case !a.Activated():
		return model.CauseAgentInactive
	case a.Overdrawn:
		return model.CauseAgentOverdrawn
	case p.Allowlist != nil && !Has(p.Allowlist, a.Hostname):
		return model.CauseAllowlist
	}
	return ""
}

// Bars says what keeps frameworks of some abilities off a whole agent, or is empty.
func (p *policy) Bars(able Abilities, a *Agent) model.Cause {
	switch {
	case !able.gpus && p.FilterGPUs && a.hasGPUs:
		return model.CauseGPUs
	case !able.remote && p.Remote(a):
		return model.CauseRegion
	}
	return ""
}

// Interval returns the time between cycles.
func (s *State) Interval() time.Duration { return s.Current.Policy.Interval }

func isGPUs(k *resources.Kind) bool { return k.Name == "gpus" && k.Type == resources.TypeScalar }

// Accepts reports whether a framework can be offered resources of a kind.
func (a Abilities) Accepts(k *resources.Kind) bool {
	return (a.shared || !k.Shared) && (a.Revocable || !k.Revocable) && (a.refined || len(k.Reservations) < 2)
}

// Usable returns the part of a bag that a framework can be offered under a role.
func (a Abilities) Usable(bag resources.Bag, role string) resources.Bag {
	return bag.Filter(func(k *resources.Kind) bool { return k.OpenTo(role) && a.Accepts(k) })
}
