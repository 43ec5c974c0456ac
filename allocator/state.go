package allocator

import (
	"cmp"
	"iter"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/resources"
)

// A State is an allocator. It is not safe for concurrent use, but its views are.
type State struct {
	view View // the present, which only this State may see

	// generation counts the views taken. A role or member made in the present
	// generation is in no view, so it can be changed in place. All other
	// records are immutable.
	generation uint64
	effects    Effects
}

// A View is the state at one moment. Any number of goroutines may read it,
// whatever happens to the State that it came from.
type View struct {
	incarnation string
	index       uint64
	now         time.Duration
	serial      uint64 // orders the changes that can overtake a plan; each takes the next number
	lastOffer   uint64
	lastPlan    planID
	policy      policy

	agents     *btree.Map[string, *agent] // removed ones too
	frameworks *btree.Map[string, *framework]
	roles      *btree.Map[string, *role]
	members    *btree.BTreeG[keyed[*member]] // by framework and role
	filters    filters
	departed   *btree.Map[uint64, departure] // removed frameworks, by serial

	// The rest follows from the agents, and State.settle keeps it so.
	offers   *btree.Map[uint64, *holding] // by number, so oldest first
	removed  *btree.Map[uint64, *agent]   // by serial, so oldest first
	presence *btree.BTreeG[pair]          // framework and agent, where it has a holding or an inverse offer
	reserves *btree.BTreeG[pair]          // role and agent, where the total has a reservation
	total    resources.Quantities         // of the agents that are not removed
	reserved resources.Quantities         // the reserved part of total
	held     tally                        // all holdings
	unusable resources.Quantities         // what is available and yet no headroom for guarantees
}

// New returns an allocator with nothing in it. The incarnation is part of
// every ID that it makes.
func New(incarnation string) *State {
	return &State{generation: 1, view: View{
		incarnation: incarnation,
		policy:      defaultPolicy(),
		agents:      new(btree.Map[string, *agent]),
		frameworks:  new(btree.Map[string, *framework]),
		roles:       new(btree.Map[string, *role]),
		members:     newTree(func(a, b keyed[*member]) int { return a.compare(b.pair) }),
		filters:     newFilters(),
		departed:    new(btree.Map[uint64, departure]),
		offers:      new(btree.Map[uint64, *holding]),
		removed:     new(btree.Map[uint64, *agent]),
		presence:    newTree(pair.compare),
		reserves:    newTree(pair.compare),
	}}
}

// View returns the present state, in constant time.
func (s *State) View() *View {
	s.generation++
	v := s.view
	v.agents, v.frameworks, v.roles, v.members = v.agents.Copy(), v.frameworks.Copy(), v.roles.Copy(), v.members.Copy()
	v.filters, v.departed = v.filters.copy(), v.departed.Copy()
	v.offers, v.removed, v.presence, v.reserves = v.offers.Copy(), v.removed.Copy(), v.presence.Copy(), v.reserves.Copy()
	return &v
}

// Apply runs a command. If it is refused, the error is an [*Error] and nothing has changed.
func (s *State) Apply(command Command) (Result, error) {
	if err := command.check(); err != nil {
		return Result{}, err
	}
	return Result{}, command.apply(s)
}

// endOfTime leaves room to add any duration to the clock.
const endOfTime = 200 * year

// Advance sets the clock, which never runs backwards, and does what is then
// due. The index marks what happens from here on, for [View.Since].
func (s *State) Advance(index uint64, now time.Duration) {
	s.view.index = index
	s.view.now = min(max(s.view.now, now), endOfTime)
	s.view.filters.expire(s.view.now)
	s.expireOffers()
	s.forgetAgents()
}

// Deadline returns the earliest time at which [State.Advance] has something to do, if there is one.
func (s *State) Deadline() (deadline time.Duration, pending bool) {
	deadline = min(s.view.filters.deadline(), s.view.offerDeadline(), s.view.forgetDeadline())
	return deadline, deadline != never
}

// never is later than any deadline.
const never time.Duration = 1<<63 - 1

func (s *State) nextSerial() uint64 {
	s.view.serial++
	return s.view.serial
}

// pair is a key of two names, ordered by the first.
type pair struct{ major, minor string }

func (p pair) compare(q pair) int {
	if order := strings.Compare(p.major, q.major); order != 0 {
		return order
	}
	return cmp.Compare(p.minor, q.minor)
}

// keyed keeps a key in the tree's node, where a search need not follow a pointer to it.
type keyed[T any] struct {
	pair
	value T
}

func newTree[T any](compare func(a, b T) int) *btree.BTreeG[T] {
	return btree.NewBTreeGOptions(func(a, b T) bool { return compare(a, b) < 0 }, btree.Options{NoLocks: true})
}

// minors returns the second names of the pairs that have one first name.
func minors(tree *btree.BTreeG[pair], major string) (names []string) {
	tree.Ascend(pair{major: major}, func(p pair) bool {
		if p.major == major {
			names = append(names, p.minor)
		}
		return p.major == major
	})
	return names
}

func mark(tree *btree.BTreeG[pair], p pair, present bool) {
	if present {
		tree.Set(p)
	} else {
		tree.Delete(p)
	}
}

// from yields a map's values, starting at a key.
func from[K string | uint64, V any](m *btree.Map[K, V], start K) iter.Seq[V] {
	return func(yield func(V) bool) {
		m.Ascend(start, func(_ K, value V) bool { return yield(value) })
	}
}
