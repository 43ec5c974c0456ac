package build

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryMutantStillFitsTheSource(t *testing.T) {
	goroot, root, err := locate(t.Context())
	require.NoError(t, err)
	sound, err := edited(goroot, root, Mutant{})
	require.NoError(t, err)
	for _, mutant := range Mutants {
		files, err := edited(goroot, root, mutant)
		require.NoError(t, err, mutant.Name)
		assert.False(t, maps.Equal(sound, files), mutant.Name)
	}
	_, err = edited(goroot, root, Mutant{edits: []edit{{"fsm/fsm.go", "no such text", ""}}})
	assert.ErrorContains(t, err, "0 times")
}
