package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAgentTableAndItsCopiesAgreeWithMaps(t *testing.T) {
	const ids = 3 * agentsPerPage
	random := rand.New(rand.NewPCG(1, 2))
	table, want := newAgentTable(), map[string]*Agent{}
	wanted := map[*AgentTable]map[string]*Agent{table: want}
	for range 5000 {
		id := fmt.Sprint(random.IntN(ids))
		switch a, roll := want[id], random.IntN(100); {
		case roll == 0:
			wanted[table.copy()] = maps.Clone(want)
		case a == nil:
			want[id] = BlankAgent(id)
			table.put(want[id])
		case roll < 30:
			table.forget(a)
			delete(want, id)
		default:
			want[id] = new(*a)
			table.put(want[id])
		}
	}
	for table, want := range wanted {
		require.Equal(t, slices.Sorted(maps.Keys(want)), table.Keys())
		for n := range ids {
			a, known := table.Get(fmt.Sprint(n))
			require.Same(t, want[fmt.Sprint(n)], a)
			require.Equal(t, a != nil, known)
		}
		for id, a := range table.Scan {
			require.Same(t, want[id], a)
			require.LessOrEqual(t, int(a.Number), ids, "numbers are used again")
		}
	}
}
