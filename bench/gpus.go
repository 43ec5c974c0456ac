package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
)

// The measures of requests share one kind of cluster. Its agents have eight GPUs, and are 40 to a rack and in
// ten zones. Each of its teams is a framework with a role of the same name, and takes no offers.
const teams = 10

var gpuTotal = resources.MustParse("cpus:96;mem:786432;gpus:8")

func team(n int) string { return fmt.Sprint("team-", n%teams) }

// gpuCluster returns the commands that add the teams and agents.
func gpuCluster(agents int) (commands []allocator.Command, err error) {
	for n := range teams {
		commands = append(commands, allocator.AddFramework{Framework: team(n), Roles: []string{team(n)}, Suppressed: []string{team(n)}})
	}
	for n := range agents {
		attributes, err := resources.ParseAttributes(fmt.Sprint("rack:r", n/40))
		if err != nil {
			return nil, err
		}
		commands = append(commands, allocator.AddAgent{Agent: agentID(n), Zone: fmt.Sprint("z", n*10/agents), Attributes: attributes, Total: gpuTotal})
	}
	return commands, nil
}

// mixedShapes are 20 shapes of member, with 3.1 GPUs on average.
var mixedShapes = func() (shapes []resources.Bag) {
	for _, gpus := range []float64{0.5, 1, 2, 4, 8} {
		for _, cpusEach := range []float64{6, 8, 10, 12} {
			shapes = append(shapes, resources.MustParse(fmt.Sprintf("gpus:%v;cpus:%v;mem:%v", gpus, gpus*cpusEach, gpus*65536)))
		}
	}
	return shapes
}()

// A requester makes the teams' requests, in turn. Every run has the same ones.
type requester struct {
	random *rand.Rand
	made   int
}

func newRequester() *requester { return &requester{random: rand.New(rand.NewPCG(1, 1))} }

func (r *requester) request(group allocator.Group) allocator.AddRequest {
	r.made++
	name := team(r.made)
	return allocator.AddRequest{Framework: name, Role: name, Request: fmt.Sprint("job-", r.made), Groups: []allocator.Group{group}}
}

// mixed asks for one member, of any of the mixed shapes.
func (r *requester) mixed() allocator.AddRequest {
	return r.request(allocator.Group{Resources: mixedShapes[r.random.IntN(len(mixedShapes))]})
}

// A placement is a member that runs.
type placement struct {
	request string
	release allocator.Release
}

func releaseOf(e allocator.Event, m allocator.Member) allocator.Release {
	return allocator.Release{Framework: e.Framework, Agent: m.Agent, Role: e.Role, Executor: m.Executor}
}

// takeAny removes one of the members that run.
func (r *requester) takeAny(running *[]allocator.Release) allocator.Release {
	all := *running
	i, last := r.random.IntN(len(all)), len(all)-1
	taken := all[i]
	all[i], *running = all[last], all[:last]
	return taken
}
