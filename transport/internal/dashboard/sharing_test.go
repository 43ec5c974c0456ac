//go:build browser

package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/server/devcluster"
)

func TestAGuaranteeIsLentAndTakenBack(t *testing.T) {
	s := start(t, devcluster.Config{})
	const owner = "<u>owner" // It must stay text.
	roles := []string{"guest", "lab/vision"}
	request := func(id, role string, count int, each string) allocator.AddRequest {
		return allocator.AddRequest{
			Framework: "f", Request: id, Role: role, Preemptible: role == "guest",
			Groups: []allocator.Group{{Count: &count, Resources: resources.MustParse(each)}},
		}
	}
	look := func(page string) {
		assert.True(t, evaluate[bool](s.chromium, `!document.querySelector("main u")`), page)
		s.capture(page, 1280, "light")
		s.capture(page, 375, "light")
		s.resize(375, 800)
		assert.Equal(t, 375, evaluate[int](s.chromium, "document.documentElement.scrollWidth"), page)
		s.resize(1280, 900)
	}
	s.submit(
		allocator.SetQuota{Role: "lab", Guarantees: map[string]float64{"gpus": 8}},
		allocator.AddFramework{Framework: "f", Roles: roles, Suppressed: roles},
		allocator.AddAgent{Agent: "g1", Total: resources.MustParse("gpus:8")},
		request("sweep", "guest", 3, "gpus:2"),
	)
	s.visit(s.nodes.Nodes[0], "#/capacity")
	s.see("main", "Kept for guarantees, of all that is free: 2 gpus.")
	s.submit(request(owner, "lab/vision", 1, "gpus:6"))
	s.click("nav a", "Roles")
	s.see("tr:has([title=guest]) [data-label=Borrowed]", "6 gpus")
	s.see("tr:has([title=lab]) [data-label=Lent]", "6 gpus")
	s.see("tr:has([title=lab]) [data-label=Waiting]", "6 gpus")
	look("roles-lent")
	s.click("nav a", "Queue")
	s.see("tbody tr:first-child", owner, "hold", "2 members evicted for it:", "of sweep on g1")
	look("queue-evicting")
	s.click("nav a", "Operations")
	s.see("[aria-label=Evictions] tr", "sweep guarantee", owner+" as lab/vision")

	s.releaseVictims()
	s.see("[aria-label='Released evictions'] tr", "sweep guarantee", owner+" as lab/vision")
	look("operations-released")
	s.click("nav a", "Queue")
	s.see("tbody tr:first-child", "sweep", "Lost members", "ago to "+owner+" as lab/vision guarantee")
	look("queue-preempted")
}

func TestAQuotaOnWhatNoAgentHasIsMarked(t *testing.T) {
	s := start(t, devcluster.Config{})
	s.submit(
		allocator.AddAgent{Agent: "a1", Total: resources.MustParse("cpus:8")},
		allocator.SetQuota{Role: "lab", Limits: map[string]float64{"cpus": 4, "fpgas": 2}},
	)
	const quota = "tr:has([title=lab]) [data-label=Quota]"
	s.visit(s.nodes.Nodes[0], "#/roles")
	s.see(quota, "0 fpgas no agent has it")
	assert.Equal(t, 1, evaluate[int](s.chromium, `document.querySelectorAll("`+quota+` b").length`))
}
