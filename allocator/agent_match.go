package allocator

import (
	"github.com/allot/allot/allocator/internal/ledger"
	"github.com/allot/allot/allocator/internal/packing"
	"github.com/allot/allot/allocator/internal/validate"
)

// MatchAgents returns a function that reports whether an agent passes all of some tests, as it would for a request's member.
func MatchAgents(tests []Where) (func(Agent) bool, error) {
	if err := validate.Where("where", tests); err != nil {
		return nil, err
	}
	passes := packing.Matcher(tests)
	return func(a Agent) bool {
		return passes(&ledger.Agent{AgentDetails: &ledger.AgentDetails{Hostname: a.Hostname, Region: a.Region, Zone: a.Zone, Attributes: a.Attributes}})
	}, nil
}
