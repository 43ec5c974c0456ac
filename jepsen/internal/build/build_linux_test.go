package build

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryEditStillFitsTheSource(t *testing.T) {
	goroot, root, err := locate(t.Context())
	require.NoError(t, err)
	_, err = edited(goroot, root, allEdits())
	require.NoError(t, err)
	_, err = edited(goroot, root, []edit{{"fsm/fsm.go", "no such text", ""}})
	assert.ErrorContains(t, err, "0 times")
}

func TestEveryEditOfAMutantDependsOnItsBeingPlanted(t *testing.T) {
	for _, mutant := range Mutants {
		for _, e := range mutant.edits {
			assert.Contains(t, e.new, "BUG", mutant.Name)
		}
	}
}
