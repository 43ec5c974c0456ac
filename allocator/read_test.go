package allocator

import (
	"iter"
	"testing"

	"github.com/stretchr/testify/assert"
)

// busy has offers, inverse offers and reservations on a1 and a2. The ID a1-b
// sorts between them, but before "a1/".
func busy(t *testing.T) *View {
	x := newFixture(t,
		AddFramework{Framework: "f1", Roles: []string{"db"}},
		AddFramework{Framework: "f2", Roles: []string{"web/ui"}},
		AddFramework{Framework: "f3"},
		AddAgent{Agent: "a1", Total: bag("cpus(db):1;cpus(web/ui):3"), Unavailability: &Window{}},
		AddAgent{Agent: "a1-b", Total: bag("ports(edge):[80-80]")},
		AddAgent{Agent: "a2", Total: bag("cpus(db):4"), Unavailability: &Window{}},
		RemoveAgent{"a3", true},
	)
	x.cycle()
	x.do(AnswerInverseOffer{Framework: "f1", Agent: "a2", Status: "ACCEPT"})
	return x.View()
}

// checkList compares the positions of a list, and resumes it from each.
func checkList[T any](t *testing.T, list func(Query) iter.Seq2[string, T], cases map[Query][]string) {
	t.Helper()
	for q, want := range cases {
		assert.Equal(t, want, positions(list(q)), "%+v", q)
		for i, position := range want {
			q.After = position
			assert.Equal(t, append([]string(nil), want[i+1:]...), positions(list(q)), "%+v", q)
		}
	}
}

func TestLists(t *testing.T) {
	v := busy(t)
	checkList(t, v.Agents, map[Query][]string{
		{}: {"a1", "a1-b", "a2", "a3"}, {ID: "a1"}: {"a1"}, {Agent: "a0"}: nil, {Agent: "a1", ID: "a2"}: nil,
		{State: "gone"}: {"a3"}, {Framework: "f2"}: {"a1"}, {Role: "db"}: {"a1", "a2"}, {After: "a1-c"}: {"a2", "a3"},
	})
	checkList(t, v.Frameworks, map[Query][]string{
		{}: {"f1", "f2", "f3"}, {Framework: "f2"}: {"f2"}, {Agent: "a2"}: {"f1"}, {Role: "web/ui"}: {"f2"}, {State: "recovering"}: nil,
	})
	checkList(t, v.Roles, map[Query][]string{
		{}: {"db", "edge", "web", "web/ui"}, {Role: "web"}: {"web"}, {Framework: "f2"}: {"web/ui"},
	})
	checkList(t, v.Offers, map[Query][]string{
		{}: {"t-O1", "t-O2", "t-O3"}, {ID: "t-O2"}: {"t-O2"}, {ID: "u-O2"}: nil, {Agent: "a2"}: {"t-O3"},
		{Framework: "f1"}: {"t-O1", "t-O3"}, {Role: "web/ui"}: {"t-O2"},
	})
	checkList(t, v.InverseOffers, map[Query][]string{
		{}: {"a1/f1", "a1/f2"}, {State: "answered"}: {"a2/f1"}, {Framework: "f2"}: {"a1/f2"}, {Agent: "a2"}: nil,
	})
	checkList(t, v.Reservations, map[Query][]string{
		{}: {"a1/db", "a1/web/ui", "a1-b/edge", "a2/db"}, {Role: "db"}: {"a1/db", "a2/db"}, {Agent: "a1"}: {"a1/db", "a1/web/ui"},
	})
}

func TestRoleCoversItsSubtree(t *testing.T) {
	none, three := map[string]float64{}, map[string]float64{"cpus": 3}
	want := Role{Role: "web", Weight: 1, Share: 3.0 / 8, Guarantees: none, Limits: none, Held: three, Allocated: none, Offered: three, Reserved: three, Consumed: three}
	assert.Equal(t, []Role{want}, items(busy(t).Roles(Query{ID: "web"})))
}

func TestSinceGivesWhatStillStands(t *testing.T) {
	x := small(t, bag("cpus:4"))
	x.at(0)
	x.do(RemoveAgent{"early", true})
	x.cycle()

	x.at(0)
	x.do(AddAgent{Agent: "a2", Total: bag("cpus:2"), Unavailability: &Window{}}, AddAgent{Agent: "a3", Total: bag("cpus:3")})
	x.cycle()
	x.do(
		RemoveAgent{Agent: "a3"}, AddFramework{Framework: "f2"}, RemoveFramework{"f2"},
		AddAgent{Agent: "back"}, RemoveAgent{Agent: "back"}, AddAgent{Agent: "back"},
	)

	events, older := x.View().Since(1)
	assert.Equal(t, []string{"framework_removed f2", "agent_removed a3", "offer t-O2 f1 a2 web cpus:2", "inverse_offer f1 a2"}, tell(events))
	assert.Equal(t, []string{"t-O1"}, older)

	events, older = x.View().Since(2)
	assert.Empty(t, events)
	assert.Equal(t, []string{"t-O1", "t-O2"}, older)
}
