package workload

import "fmt"

// These workloads are [Fresh] on agents that have a rack and a serial number, and they differ only in the
// frameworks' constraints. Mesos has not been timed on them: each is compared with [Unconstrained].

const agentsPerRack = 40

// Unconstrained has no constraints, so each of its three cycles offers every agent.
func Unconstrained(agents, frameworks int) Workload {
	return constrained("unconstrained", agents, frameworks, agents, nil)
}

// Unmatched gives each framework a text_equals for a different rack, which no agent is in.
func Unmatched(agents, frameworks int) Workload {
	return constrained("unmatched", agents, frameworks, 0, func(n int) string {
		return textEquals(`"attribute_name":"rack"`, fmt.Sprintf("rack-%04d-b", n))
	})
}

// UnmatchedSerials is [Unmatched] for an attribute that is different on every agent.
func UnmatchedSerials(agents, frameworks int) Workload {
	return constrained("unmatched-serials", agents, frameworks, 0, func(n int) string {
		return textEquals(`"attribute_name":"serial"`, fmt.Sprintf("serial-%05d-b", n*agents/frameworks))
	})
}

// OneHostEach gives each framework a text_equals for the hostname of a different agent. It needs an agent for each.
func OneHostEach(agents, frameworks int) Workload {
	return constrained("one-host-each", agents, frameworks, frameworks, func(n int) string {
		return textEquals(`"pseudoattribute_type":"HOSTNAME"`, fmt.Sprintf("agent-%05d", n*agents/frameworks))
	})
}

func textEquals(selector, value string) string {
	return fmt.Sprintf(`{"selector":{%s},"predicate":{"text_equals":{"value":%q}}}`, selector, value)
}

func constrained(name string, agents, frameworks, offers int, constraintOf func(framework int) string) Workload {
	return Workload{fmt.Sprint(name, "-", agents), func(s script) {
		for n := range frameworks {
			constraints := ""
			if constraintOf != nil {
				constraints = fmt.Sprintf(`,"constraints":{"role_constraints":{"*":{"groups":[{"attribute_constraints":[%s]}]}}}`, constraintOf(n))
			}
			fmt.Fprintf(s, `{"op":"add_framework","framework":"framework-%04d","roles":["*"]%s}`+"\n", n, constraints)
		}
		for n := range agents {
			fmt.Fprintf(s, `{"op":"add_agent","agent":"agent-%05d","attributes":"rack:rack-%04d;serial:serial-%05d","total":%q,"used":[{%s}]}`+"\n",
				n, n/agentsPerRack, n, small.total, holding(n%frameworks, "*", small.used))
		}
		s.cycles(0, offers, offers, offers)
	}}
}
