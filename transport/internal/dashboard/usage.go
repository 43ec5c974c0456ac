package dashboard

import (
	"github.com/allot/allot/allocator/usage"
	"github.com/allot/allot/internal/survey"
)

// sampleSize bounds the cost of a sum. Each agent takes the lock that reports of usage need.
const sampleSize = 1000

// Usage is what executors use of their allocations, on Sampled of the cluster's Agents and scaled up to all.
type Usage struct {
	Agents    int            `json:"agents"`
	Sampled   int            `json:"sampled"`
	Resources map[string]Use `json:"resources"`
}

// Use divides what is allocated of one resource, loans included. What an executor uses beyond that counts as used too.
type Use struct {
	Used       float64 `json:"used"`
	Idle       float64 `json:"idle"`
	Unmeasured float64 `json:"unmeasured"`
}

// SumUsage adds up the views of a sample of the agents.
func SumUsage(cluster survey.Reader, describe func(agent string) (usage.View, error)) Usage {
	sample, agents := cluster.Sample(sampleSize)
	sum := Usage{Agents: agents, Sampled: len(sample), Resources: map[string]Use{}}
	scale := float64(agents) / float64(max(len(sample), 1))
	for _, agent := range sample {
		view, err := describe(agent)
		if err != nil {
			continue // It has no usage to describe.
		}
		for _, executor := range view.Executors {
			for _, name := range []string{"cpus", "mem"} {
				use, allocated := sum.Resources[name], executor.Allocated.Size(name).Float()
				if used, measured := executor.Used[name]; measured {
					use.Used += scale * used
					use.Idle += scale * max(allocated-used, 0)
				} else {
					use.Unmeasured += scale * allocated
				}
				sum.Resources[name] = use
			}
		}
	}
	return sum
}
