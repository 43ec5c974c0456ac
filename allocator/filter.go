package allocator

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/btree"

	"github.com/allot/allot/allocator/resources"
)

// Past either bound, the filter that is closest to expiring goes. That only makes an offer come sooner.
const (
	maxFilters          = 4_000_000
	maxFiltersPerHolder = 256 // of one framework, role and agent
)

// inverseRole is the role of inverse filters. No real role is empty.
const inverseRole = ""

// filter is an immutable record of one refusal.
type filter struct {
	Framework string        `msgpack:"framework"`
	Role      string        `msgpack:"role"`
	Agent     string        `msgpack:"agent"`
	Resources resources.Bag `msgpack:"resources"`
	Expiry    time.Duration `msgpack:"expiry"`
	Serial    uint64        `msgpack:"serial"`
}

func (f *filter) member() pair { return pair{f.Framework, f.Role} }

// filters are the live filters, in three orders.
type filters struct {
	byAgent, byMember, byExpiry *btree.BTreeG[*filter]
	perRole                     *btree.Map[string, int] // counts, none zero; only for monitoring
	newest                      uint64                  // No filter has a higher serial.
}

func newFilters() filters {
	return filters{
		byAgent: newTree(func(f, g *filter) int {
			if order := strings.Compare(f.Agent, g.Agent); order != 0 {
				return order
			}
			return cmp.Or(f.member().compare(g.member()), cmp.Compare(f.Serial, g.Serial))
		}),
		byMember: newTree(func(f, g *filter) int { return cmp.Or(f.member().compare(g.member()), cmp.Compare(f.Serial, g.Serial)) }),
		byExpiry: newTree(compareExpiry),
		perRole:  new(btree.Map[string, int]),
	}
}

func compareExpiry(f, g *filter) int {
	return cmp.Or(cmp.Compare(f.Expiry, g.Expiry), cmp.Compare(f.Serial, g.Serial))
}

func (fs *filters) copy() filters {
	return filters{fs.byAgent.Copy(), fs.byMember.Copy(), fs.byExpiry.Copy(), fs.perRole.Copy(), fs.newest}
}

// refuse adds a filter for refuse_seconds, if that asks for one.
func (s *State) refuse(f filter, seconds float64) {
	if seconds == 0 {
		return
	}
	lifetime := 5 * time.Second
	if seconds > 0 {
		lifetime = duration(seconds)
	}
	if f.Role != inverseRole {
		lifetime = max(lifetime, s.view.policy.Interval)
	}
	if lifetime == 0 {
		return
	}
	f.Expiry, f.Serial = s.view.now+lifetime, s.nextSerial()

	fs := &s.view.filters
	peers := slices.DeleteFunc(fs.of(f.member(), f.Agent), func(old *filter) bool {
		redundant := old.Expiry <= f.Expiry && f.Resources.Contains(old.Resources)
		if redundant {
			fs.drop(old)
		}
		return redundant
	})
	if len(peers) >= maxFiltersPerHolder {
		fs.drop(slices.MinFunc(peers, compareExpiry))
	}
	if fs.byExpiry.Len() >= maxFilters {
		soonest, _ := fs.byExpiry.Min()
		fs.drop(soonest)
	}
	fs.add(&f)
}

func (fs *filters) add(f *filter) {
	fs.newest = max(fs.newest, f.Serial)
	fs.byAgent.Set(f)
	fs.byMember.Set(f)
	fs.byExpiry.Set(f)
	fs.count(f.Role, +1)
}

func (fs *filters) count(role string, change int) {
	if n, _ := fs.perRole.Get(role); n+change == 0 {
		fs.perRole.Delete(role)
	} else {
		fs.perRole.Set(role, n+change)
	}
}

func (fs *filters) drop(dropped ...*filter) {
	for _, f := range dropped {
		fs.byAgent.Delete(f)
		fs.byMember.Delete(f)
		fs.byExpiry.Delete(f)
		fs.count(f.Role, -1)
	}
}

// run appends the filters of a tree from start on, for as long as they match.
func run(to []*filter, tree *btree.BTreeG[*filter], start filter, match func(*filter) bool) []*filter {
	if tree.Len() == 0 {
		return to
	}
	tree.Ascend(new(start), func(f *filter) bool {
		matches := match(f)
		if matches {
			to = append(to, f)
		}
		return matches
	})
	return to
}

// on appends an agent's filters, ordered by member.
func (fs *filters) on(to []*filter, agent string) []*filter {
	return run(to, fs.byAgent, filter{Agent: agent}, func(f *filter) bool { return f.Agent == agent })
}

func (fs *filters) of(key pair, agent string) []*filter {
	start := filter{Agent: agent, Framework: key.major, Role: key.minor}
	return run(nil, fs.byAgent, start, func(f *filter) bool { return f.Agent == agent && f.member() == key })
}

func anyFilter(*filter) bool { return true }

func (fs *filters) dropAgent(agent string, match func(*filter) bool) {
	fs.drop(slices.DeleteFunc(fs.on(nil, agent), func(f *filter) bool { return !match(f) })...)
}

func (fs *filters) dropFramework(framework string) {
	fs.drop(run(nil, fs.byMember, filter{Framework: framework}, func(f *filter) bool { return f.Framework == framework })...)
}

func (fs *filters) dropMember(framework, role string) {
	start := filter{Framework: framework, Role: role}
	fs.drop(run(nil, fs.byMember, start, func(f *filter) bool { return f.member() == start.member() })...)
}

func (fs *filters) deadline() time.Duration {
	if soonest, found := fs.byExpiry.Min(); found {
		return soonest.Expiry
	}
	return never
}

func (fs *filters) expire(now time.Duration) {
	for fs.deadline() <= now {
		soonest, _ := fs.byExpiry.Min()
		fs.drop(soonest)
	}
}
