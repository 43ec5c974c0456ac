package ledger

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAViewHasTheChangesBeforeItWithItsOwnRecords(t *testing.T) {
	s := New("t")
	put := func(id int) Change {
		r := &Request{Spec: &RequestSpec{Framework: "f", Request: fmt.Sprint(id)}}
		s.putRequest(r)
		return Change{r.Key(), r}
	}
	put(0)
	var read Bookmark
	changes, complete := s.View().ChangedSince(&read)
	require.False(t, complete)
	require.Empty(t, slices.Collect(changes))

	// Each round begins at another place in a page.
	for n := 1; n < changesPerPage+3; n++ {
		var want []Change
		for id := range n {
			want = append(want, put(id))
		}
		want[0] = put(0)
		want = append(want, want[0])
		view := s.View()
		s.deleteRequest(want[0].Key)

		changes, complete = view.ChangedSince(&read)
		require.True(t, complete)
		require.True(t, slices.Equal(want, slices.Collect(changes)), "round %d", n)
		changes, _ = s.View().ChangedSince(&read)
		require.Equal(t, []Change{{Key: want[0].Key}}, slices.Collect(changes))
	}
}
