//go:build browser

package dashboard_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/client"
	"github.com/allot/allot/server/devcluster"
)

func TestWhichMasterLeads(t *testing.T) {
	s := start(t, devcluster.Config{})
	s.visit(s.nodes.Nodes[0], "")
	s.see("main", "No master has opened a session.")
	require.NoError(t, s.client.Lead(patiently(t), client.MasterConfig{Name: "<u>m1", Address: "host:5050", Serve: func(context.Context, *client.ElectedMaster) error {
		s.see("main", "The master is <u>m1 at host:5050, epoch 1, last heard")
		assert.True(t, evaluate[bool](s.chromium, `!document.querySelector("u, .banner")`), "its name is text, and all is well")
		return nil
	}}))
	s.see(".banner", "No master leads.", "The last was <u>m1")
}
