//go:build browser

package dashboard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/server/devcluster"
)

func TestADrainingAgent(t *testing.T) {
	s := start(t, devcluster.Config{})
	s.submit(
		allocator.AddAgent{Agent: "kept", Total: resources.MustParse("cpus:4")},
		allocator.AddAgent{Agent: "old", Total: resources.MustParse("cpus:4")},
		allocator.DrainAgent{Agent: "old", DeadlineSeconds: new(36000.0), Reason: "<u>new disks</u>"},
		allocator.AddFramework{Framework: "f", Roles: []string{"r"}},
	)
	s.visit(s.nodes.Nodes[0], "#/frameworks/f?why=1")
	s.see("main", "The agent is draining.")
	s.click("nav a", "Agents")
	s.click(".chip", "draining")
	s.see("tbody tr:only-child", "old", "draining")
	s.click("tbody a", "old")
	s.see("[aria-label=Drain]", "<u>new disks</u>", "in 10 h")
	assert.True(t, evaluate[bool](s.chromium, `!document.querySelector("main u")`), "the reason is text")

	s.submit(allocator.DrainAgent{Agent: "old", DeadlineSeconds: new(0.0)})
	s.see("[aria-label=Drain]", "which has passed")
	s.submit(allocator.DrainAgent{Agent: "old"})
	s.see("[aria-label=Drain]", "None, so nothing is evicted")
	s.submit(allocator.UndrainAgent{Agent: "old"})
	s.until(`!document.querySelector("[aria-label=Drain]") && !document.querySelector("h1").textContent.includes("draining")`)
}
