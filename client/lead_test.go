package client_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/server/clustertest"
)

// A candidate is a call of Lead, with what its functions were given.
type candidate struct {
	elected           chan *client.ElectedMaster
	launched, evicted chan client.Task
	offers            chan client.Offer
	events            chan allocator.Event
	resign            context.CancelFunc
	ended             chan error
}

func stand(t *testing.T, c *clustertest.Cluster, config client.MasterConfig) *candidate {
	ctx, cancel := context.WithCancel(c.Ctx)
	k := &candidate{
		elected: make(chan *client.ElectedMaster, 1), launched: make(chan client.Task, 100), evicted: make(chan client.Task, 100),
		offers: make(chan client.Offer, 100), events: make(chan allocator.Event, 100), resign: cancel, ended: make(chan error, 1),
	}
	config.Launch = func(task client.Task) { k.launched <- task }
	config.Evict = func(task client.Task) { k.evicted <- task }
	config.Offer = func(_ context.Context, _ *client.ElectedMaster, o client.Offer) { k.offers <- o }
	config.Event = func(_ context.Context, _ *client.ElectedMaster, e allocator.Event) { k.events <- e }
	config.Serve = func(ctx context.Context, m *client.ElectedMaster) error {
		if _, err := m.AddFramework(ctx, allocator.AddFramework{Framework: "f", Roles: []string{"r"}, Suppressed: []string{"r"}}); err != nil {
			return err
		}
		k.elected <- m
		<-ctx.Done()
		return nil
	}
	go func() { defer close(k.ended); k.ended <- c.Client.Lead(ctx, config) }()
	t.Cleanup(func() { cancel(); _ = receive(t, k.ended) })
	return k
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(clustertest.Patience):
		t.Fatal("nothing came")
	}
	return value
}

func reportOf(t *testing.T, running ...client.Task) client.AgentReport {
	rack, err := resources.ParseAttributes("rack:r7")
	require.NoError(t, err)
	report := client.AgentReport{Agent: allocator.AddAgent{Agent: "a1", Hostname: "host", Attributes: rack, Total: resources.MustParse("cpus:2")}}
	for _, task := range running {
		report.Agent.Used = append(report.Agent.Used, task.Holding())
	}
	return report
}

func requestCPUs(t *testing.T, m *client.ElectedMaster, count int) {
	groups := []allocator.Group{{Count: &count, Resources: resources.MustParse("cpus:1")}}
	_, err := m.AddRequest(t.Context(), allocator.AddRequest{Framework: "f", Request: "q", Role: "r", Gang: true, Groups: groups})
	require.NoError(t, err)
}

func TestAMasterLeadsThroughAFailoverUntilItResigns(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	first := stand(t, c, client.MasterConfig{Name: "m1", Address: "here", Lease: 2 * time.Second})
	m := receive(t, first.elected)
	second := stand(t, c, client.MasterConfig{Name: "m2", Lease: time.Second})

	c.FailOver()
	renewals := func() uint64 {
		master, err := c.Client.Master(c.Ctx)
		require.NoError(t, err)
		require.Equal(t, []string{"m1", "here"}, []string{master.Name, master.Address})
		return master.Sequence
	}
	// Flushes send nothing, and must not put off the renewals. Five of those outlast a lease.
	for start := renewals(); renewals() < start+5; {
		require.NoError(t, m.Flush(c.Ctx))
	}

	first.resign()
	assert.ErrorIs(t, receive(t, first.ended), context.Canceled)
	assert.EqualValues(t, 2, receive(t, second.elected).Epoch())

	c.Master(3)
	err := receive(t, second.ended)
	assert.ErrorIs(t, err, client.ErrLeadLost)
	assert.ErrorIs(t, err, client.ErrFenced)
}

func TestAMasterThatIsCutOffGivesUp(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	k := stand(t, c, client.MasterConfig{Name: "m1", Lease: time.Second})
	m := receive(t, k.elected)
	for _, n := range c.Nodes {
		require.NoError(t, n.Kill())
	}
	assert.ErrorIs(t, receive(t, k.ended), client.ErrLeadLost)
	assert.Error(t, m.Report(reportOf(t)))
}

func TestLeadReturnsWhatServeDoesAndResigns(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	for _, want := range []error{nil, errors.New("no listener")} {
		serve := func(context.Context, *client.ElectedMaster) error { return want }
		assert.Equal(t, want, c.Client.Lead(c.Ctx, client.MasterConfig{Name: "m", Lease: time.Hour, Serve: serve}))
	}
	assert.ErrorContains(t, c.Client.Lead(c.Ctx, client.MasterConfig{}), "candidate.name")
	assert.ErrorContains(t, c.Client.Lead(c.Ctx, client.MasterConfig{Name: "m", Lease: 10}), "candidate.lease_seconds")
}

func TestANewMasterLaunchesWhatTheLastOneDidNot(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	first := stand(t, c, client.MasterConfig{Name: "m1"})
	m := receive(t, first.elected)
	require.NoError(t, m.Report(reportOf(t)))
	requestCPUs(t, m, 2)
	arrived, missed := receive(t, first.launched), receive(t, first.launched)
	assert.Equal(t, client.AgentInfo{ID: "a1", Hostname: "host", Attributes: reportOf(t).Agent.Attributes}, arrived.Agent)

	require.NoError(t, m.Report(reportOf(t, arrived)))
	assert.Equal(t, missed, receive(t, first.launched))
	first.resign()

	second := stand(t, c, client.MasterConfig{Name: "m2"})
	m = receive(t, second.elected)
	report := reportOf(t)
	report.Ended = []allocator.Release{arrived.Release()}
	require.NoError(t, m.Report(report))
	assert.Equal(t, missed, receive(t, second.launched))

	report.Ended = []allocator.Release{missed.Release()}
	require.NoError(t, m.Report(report))
	assert.Equal(t, allocator.RequestFinished, receive(t, second.events).RequestState())
	assert.Empty(t, second.launched)
	assert.Empty(t, second.evicted)
}

func TestAnEvictedMemberKeepsItsRoomWhileItsLaunchMayBeOnItsWay(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	first := stand(t, c, client.MasterConfig{Name: "m1"})
	m := receive(t, first.elected)
	require.NoError(t, m.Report(reportOf(t)))
	requestCPUs(t, m, 1)
	late := receive(t, first.launched)
	_, err := m.RemoveRequest(c.Ctx, allocator.RemoveRequest{Framework: "f", Request: "q"})
	require.NoError(t, err)
	first.resign()

	second := stand(t, c, client.MasterConfig{Name: "m2"})
	m = receive(t, second.elected)
	evictions := func() []allocator.Eviction {
		all, err := client.Collect(c.Client.Evictions(c.Ctx))
		require.NoError(t, err)
		return all
	}
	report := reportOf(t)
	require.NoError(t, m.Report(report))
	assert.Equal(t, late.Executor, receive(t, second.evicted).Executor)
	assert.Len(t, evictions(), 1)

	report.Ended = []allocator.Release{late.Release()}
	require.NoError(t, m.Report(report))
	assert.Empty(t, evictions())
}

func TestWhatARestartedAgentLacksIsLost(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	k := stand(t, c, client.MasterConfig{Name: "m1"})
	m := receive(t, k.elected)
	require.NoError(t, m.Report(reportOf(t)))
	requestCPUs(t, m, 1)
	lost := receive(t, k.launched)

	report := reportOf(t)
	report.Restart = "second boot"
	require.NoError(t, m.Report(report))
	assert.Equal(t, lost.Executor, receive(t, k.evicted).Executor, "its launch may be on its way")
	again := receive(t, k.launched)
	assert.NotEqual(t, lost.Executor, again.Executor)

	require.NoError(t, m.Report(report))
	assert.Equal(t, lost.Executor, receive(t, k.evicted).Executor)
	assert.Equal(t, again, receive(t, k.launched), "a repeat of the report loses nothing more")

	report = reportOf(t, again)
	report.Ended = []allocator.Release{lost.Release()}
	require.NoError(t, m.Report(report))
	assert.Empty(t, k.evicted)

	_, err := m.RemoveRequest(c.Ctx, allocator.RemoveRequest{Framework: "f", Request: "q"})
	require.NoError(t, err)
	again.Evicted, again.Cause = true, allocator.EvictedRemoved
	assert.Equal(t, again, receive(t, k.evicted))
	require.NoError(t, m.Report(reportOf(t, again)))
	assert.Equal(t, again, receive(t, k.evicted), "until it is released")
}

func TestAPlacementThatCrossesARegistrationIsNotLaunched(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	elected, launched, proceed := make(chan *client.ElectedMaster, 1), make(chan client.Task, 9), make(chan struct{})
	ctx, resign := context.WithCancel(c.Ctx)
	defer resign()
	go c.Client.Lead(ctx, client.MasterConfig{ //nolint:errcheck // It ends with the test.
		Name:   "m1",
		Serve:  func(ctx context.Context, m *client.ElectedMaster) error { elected <- m; <-ctx.Done(); return nil },
		Launch: func(task client.Task) { launched <- task },
		Event:  func(context.Context, *client.ElectedMaster, allocator.Event) { <-proceed },
	})
	m := receive(t, elected)
	framework := allocator.AddFramework{Framework: "f", Roles: []string{"r"}, Suppressed: []string{"r"}}
	// The removal's event holds up those after it.
	for _, command := range []allocator.Command{framework, allocator.RemoveFramework{Framework: "f"}, framework, reportOf(t).Agent} {
		_, err := m.Do(ctx, command)
		require.NoError(t, err)
	}
	requestCPUs(t, m, 1)
	crossed, err := c.Client.WaitRequestStart(ctx, "f", "q")
	require.NoError(t, err)
	_, err = m.AddAgent(ctx, reportOf(t).Agent)
	require.NoError(t, err)
	close(proceed)
	assert.NotEqual(t, crossed.Members[0].Executor, receive(t, launched).Executor)
}

func TestASilentAgentIsRemovedAndMayReturn(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	k := stand(t, c, client.MasterConfig{Name: "m1", AgentTimeout: 200 * time.Millisecond})
	m := receive(t, k.elected)
	for range 2 {
		require.NoError(t, m.Report(reportOf(t)))
		assert.Equal(t, allocator.Event{Type: allocator.EventAgentRemoved, Agent: "a1"}, receive(t, k.events))
	}
	_, err := m.RemoveAgent(c.Ctx, allocator.RemoveAgent{Agent: "a1", Gone: true})
	require.NoError(t, err)
	assert.ErrorIs(t, m.Report(reportOf(t)), allocator.CodeAgentGone)
}

func TestOffersAndOperationsComeWithTheirAgent(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	sent := make(chan client.ToAgent, 100)
	k := stand(t, c, client.MasterConfig{Name: "m1", Send: func(agent client.AgentInfo, message client.ToAgent) {
		assert.Equal(t, "host", agent.Hostname)
		sent <- message
	}})
	m := receive(t, k.elected)
	report := reportOf(t)
	state := client.AgentState{Total: report.Agent.Total}
	require.ErrorIs(t, m.Report(report), allocator.CodeNotFound)
	report.Operations = state.Handle(receive(t, sent), nil)
	require.NoError(t, m.Report(report))

	_, err := m.Revive(c.Ctx, allocator.Revive{Framework: "f"})
	require.NoError(t, err)
	offer := receive(t, k.offers)
	assert.Equal(t, report.Agent.Attributes, offer.Agent.Attributes)

	reserve := resources.Reserve(resources.MustParse("cpus:1"), resources.Reservation{Role: "r"})
	_, err = m.Accept(c.Ctx, allocator.Accept{Framework: "f", Offers: []string{offer.ID}, Operations: []resources.Operation{reserve}, RefuseSeconds: 60})
	require.NoError(t, err)
	for state.ResourceVersion == 0 {
		report.Operations = state.Handle(receive(t, sent), nil)
		require.NoError(t, m.Report(report))
	}
	assert.Equal(t, allocator.OperationFinished, receive(t, k.events).State)
}

func TestTheMembersOfAnAgentThatDiedWithTheLastMasterRunElsewhere(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	first := stand(t, c, client.MasterConfig{Name: "m1"})
	m := receive(t, first.elected)
	require.NoError(t, m.Report(reportOf(t)))
	requestCPUs(t, m, 1)
	lost := receive(t, first.launched)
	first.resign()

	second := stand(t, c, client.MasterConfig{Name: "m2", AgentTimeout: time.Second})
	m = receive(t, second.elected)
	other := reportOf(t)
	other.Agent.Agent = "a2"
	require.Eventually(t, func() bool { return m.Report(other) == nil && len(second.launched) > 0 }, clustertest.Patience, 10*time.Millisecond)
	assert.Equal(t, "a2", receive(t, second.launched).Agent.ID)

	require.NoError(t, m.Report(reportOf(t)))
	assert.Equal(t, lost.Executor, receive(t, second.evicted).Executor, "its launch may still arrive")
}

func TestLaunchMayReport(t *testing.T) {
	t.Parallel()
	c := clustertest.Start(t)
	var master *client.ElectedMaster
	var launches atomic.Int32
	require.NoError(t, c.Client.Lead(c.Ctx, client.MasterConfig{
		Name: "m1",
		Launch: func(task client.Task) {
			if launches.Add(1) > 1 {
				assert.NoError(t, master.Report(reportOf(t, task)))
			}
		},
		Serve: func(ctx context.Context, m *client.ElectedMaster) error {
			master = m
			_, err := m.AddFramework(ctx, allocator.AddFramework{Framework: "f", Roles: []string{"r"}, Suppressed: []string{"r"}})
			requestCPUs(t, m, 1)
			for err == nil && launches.Load() < 3 {
				err = m.Report(reportOf(t))
			}
			return err
		},
	}))
}
