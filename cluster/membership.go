package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/raft"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/cluster/internal/await"
	"github.com/allot/allot/cluster/internal/nodeid"
	"github.com/allot/allot/fsm"
)

// Every new node joins in the same way. The leader finds it under a member's name at that member's
// address, swaps it in without a vote, and gives it one when it has caught up. "member add" only adds
// a member for it to replace. A node that lost its disk replaces its former self.

const maxMembers = 9

func (lt *leaderTerm) probeMembers(ctx context.Context) ([]raft.Server, hellos) {
	members := servers(lt.raft)
	var addresses []string
	for _, m := range members {
		addresses = append(addresses, lt.node.addressOf(m.ID, m.Address))
	}
	found, byConfigured := lt.node.probe(ctx, addresses), hellos{}
	for i, m := range members {
		byConfigured[string(m.Address)] = found[addresses[i]]
	}
	return members, byConfigured
}

// reconcileMembers keeps Raft's list of members in line with the nodes that answer, and raises the format
// once all can read a newer one.
func (lt *leaderTerm) reconcileMembers() {
	for pause := refreshEvery; ; {
		target := lt.raft.LastIndex()
		if !await.Sleep(lt.ctx, pause) {
			return
		}
		lt.attempt("membership", func() error {
			lt.changing.Lock()
			defer lt.changing.Unlock()
			return lt.finishInterrupted()
		})
		members, found := lt.probeMembers(lt.ctx)
		pause = greetEvery
		for _, m := range members {
			hello := found[string(m.Address)]
			lt.attempt("membership", func() error { return lt.reconcileMember(m, hello, target) })
			if m.Suffrage != raft.Voter && hello.Node != "" || hello.Progress.RolledBack {
				pause = 2 * refreshEvery
			}
		}
		if format := found.readable(members); format > lt.node.fsm.Summary().Format {
			lt.attempt("upgrade", func() error {
				_, err := lt.commit(fsm.Entry{Format: format})
				return err
			})
		}
	}
}

func (lt *leaderTerm) reconcileMember(m raft.Server, hello api.Hello, target uint64) error {
	lt.changing.Lock()
	defer lt.changing.Unlock()
	if !slices.Contains(servers(lt.raft), m) {
		return nil // An operator was quicker.
	}
	log, name := lt.node.log, nodeid.Name(string(m.ID))
	// A node enters the cluster as soon as a leader lists it, though that change may never be committed.
	cluster, _ := lt.node.Cluster()
	isNew := hello.Cluster == "" || hello.Cluster == cluster && nodeid.Expected(m.ID) && !lt.node.progress.DivergedFrom(hello.Node)
	switch same := hello.Node == string(m.ID); {
	case !same && nodeid.Name(hello.Node) == name && isNew && hello.Format >= lt.node.fsm.Summary().Format:
		log.Info("a new node takes a member's place, without a vote until it has caught up", "member", name)
		return lt.replace(m, raft.ServerID(hello.Node))
	case !same:
	case hello.Progress.RolledBack:
		// It waits to see a new entry committed without its help, and the cluster may be idle.
		return lt.barrier()
	case m.Suffrage != raft.Voter && lt.node.transport.CaughtUp(m.ID, lt.term, target):
		log.Info("a member has caught up, and gets a vote", "member", name)
		return lt.await(lt.raft.AddVoter(m.ID, m.Address, 0, 0))
	case hello.Address != "" && hello.Address != string(m.Address) && lt.node.probe(lt.ctx, []string{hello.Address})[hello.Address].Node == hello.Node:
		// For a voter, this changes only the address.
		err := lt.await(lt.raft.AddNonvoter(m.ID, raft.ServerAddress(hello.Address), 0, 0))
		if err == nil {
			log.Info("a member has moved", "member", name, "address", hello.Address)
		}
		return err
	}
	return nil
}

// Members describes the members as the leader finds them now.
func (n *Node) Members(ctx context.Context) ([]api.MemberStatus, error) {
	lt, err := n.confirmed(ctx)
	if err != nil {
		return nil, err
	}
	members, found := lt.probeMembers(ctx)
	members = slices.DeleteFunc(slices.Clone(members), isPlaceholder)
	list := make([]api.MemberStatus, len(members))
	for i, m := range members {
		list[i] = api.MemberStatus{Member: api.Member{ID: nodeid.Name(string(m.ID)), Address: string(m.Address)}, State: "voter"}
		hello := found[string(m.Address)]
		switch {
		case string(m.ID) == n.store.Identity.Node:
			list[i].State = "leader"
		case nodeid.Expected(m.ID):
			list[i].State = "expected"
		case n.progress.DivergedFrom(string(m.ID)):
			list[i].State = "diverged"
		case m.Suffrage != raft.Voter || hello.Node == string(m.ID) && hello.Progress.RolledBack:
			list[i].State = "joining"
		}
		if hello.Node == string(m.ID) {
			list[i].Reachable, list[i].AppliedIndex, list[i].Format = true, hello.Applied, hello.Format
		}
	}
	slices.SortFunc(list, func(a, b api.MemberStatus) int { return strings.Compare(a.ID, b.ID) })
	return list, nil
}

// confirmed returns the present term, after checking that a majority still follows this leader.
func (n *Node) confirmed(ctx context.Context) (*leaderTerm, error) {
	if _, err := n.Read(ctx); err != nil {
		return nil, err
	}
	return n.serving()
}

// change runs one change of the members at a time.
func (n *Node) change(ctx context.Context, do func(*leaderTerm) error) error {
	lt, err := n.confirmed(ctx)
	if err != nil {
		return err
	}
	lt.changing.Lock()
	defer lt.changing.Unlock()
	if err := lt.finishInterrupted(); err != nil {
		return n.classifyWriteError(err)
	}
	return n.classifyWriteError(do(lt))
}

func named(members []raft.Server, name string) (raft.Server, error) {
	for _, m := range members {
		if nodeid.Name(string(m.ID)) == name {
			return m, nil
		}
	}
	return raft.Server{}, allocator.CodeNotFound.Errorf("member: %.64q is not one", name)
}

// AddMember makes a place for a new node, which may start before or after. It is safe to repeat.
func (n *Node) AddMember(ctx context.Context, name, address string) error {
	if err := errors.Join(checkName(name), checkAddress("address", address)); err != nil {
		return allocator.CodeInvalid.Errorf("%v", err)
	}
	return n.change(ctx, func(lt *leaderTerm) error {
		members := servers(lt.raft)
		for _, m := range members {
			switch sameName, sameAddress := nodeid.Name(string(m.ID)) == name, string(m.Address) == address; {
			case sameName && sameAddress:
				return nil
			case sameName || sameAddress:
				return allocator.CodeExists.Errorf("member: %s is at %s; remove it first", nodeid.Name(string(m.ID)), m.Address)
			}
		}
		found, httpPorts := n.probeWithHTTP(ctx, []string{address})
		switch hello, there := found[address]; {
		case len(httpPorts) > 0:
			return allocator.CodeInvalid.Errorf("address: %s: %v", address, api.ErrHTTPPort)
		case len(members) >= maxMembers:
			return allocator.CodeTooLarge.Errorf("member: a cluster has at most %d", maxMembers)
		case there && hello.Cluster != "":
			return allocator.CodeInvalid.Errorf("address: the node there has the data of a cluster; only one with an empty data directory can join")
		case there && nodeid.Name(hello.Node) != name:
			return allocator.CodeInvalid.Errorf("name: the node at %s is called %.64q", address, nodeid.Name(hello.Node))
		}
		return lt.changeMember(ctx, name, noMember, address, func() error {
			return lt.await(lt.raft.AddNonvoter(raft.ServerID(name+"/"), raft.ServerAddress(address), 0, 0))
		})
	})
}

// RemoveMember removes a member, unless the rest would have no quorum. A leader
// hands over first, and fails with unavailable so that its successor is asked.
func (n *Node) RemoveMember(ctx context.Context, name string) error {
	return n.change(ctx, func(lt *leaderTerm) error {
		members, found := lt.probeMembers(ctx)
		leaving, err := named(members, name)
		if err != nil {
			return err
		}
		var voters, up int
		for _, m := range members {
			if m.Suffrage == raft.Voter && m != leaving {
				voters++
				if hello := found[string(m.Address)]; hello.Node == string(m.ID) && !hello.Progress.RolledBack && !n.progress.DivergedFrom(hello.Node) {
					up++
				}
			}
		}
		switch {
		case 2*up <= voters:
			return allocator.CodeInvalid.Errorf("member: without %s, %d of %d voters would be up, which is no quorum", name, up, voters)
		case name != n.config.Name:
			return lt.changeMember(ctx, name, string(leaving.Address), noMember, func() error { return lt.await(lt.raft.RemoveServer(leaving.ID, 0, 0)) })
		}
		if err := n.handOver(ctx, ""); err != nil {
			return err
		}
		return raft.ErrNotLeader
	})
}

// Transfer moves leadership to a member or, given no name, to any that has caught up.
func (n *Node) Transfer(ctx context.Context, name string) error {
	return n.change(ctx, func(lt *leaderTerm) error {
		members := servers(lt.raft)
		nextLeader, err := named(members, name)
		switch {
		case name == n.config.Name:
			return nil
		case name == "" && len(members) < 2:
			return allocator.CodeInvalid.Errorf("member: there is no other")
		case name != "" && err != nil:
			return err
		case name != "" && nextLeader.Suffrage != raft.Voter:
			return allocator.CodeInvalid.Errorf("member: %s has no vote yet", name)
		}
		return n.handOver(ctx, name)
	})
}
