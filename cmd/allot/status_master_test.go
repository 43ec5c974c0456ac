package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/allot/allot/client"
)

func TestStatusSaysWhichMasterLeads(t *testing.T) {
	for want, master := range map[string]client.Master{
		"The master has epoch 3.":                                            {Epoch: 3, Live: true},
		"The master m1 at h:80, heard 2s ago, has epoch 3.":                  {Epoch: 3, Live: true, Name: "m1", Address: "h:80", LastHeardSeconds: new(2.5)},
		"No master leads. The last master m1, heard 1m30s ago, had epoch 3.": {Epoch: 3, Name: "m1", LastHeardSeconds: new(90.0)},
	} {
		assert.Equal(t, want, describeMaster(master))
	}
}
