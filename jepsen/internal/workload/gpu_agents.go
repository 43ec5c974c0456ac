package workload

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// meanRunTime is how long a member needs, in job time.
const meanRunTime = 700 * time.Millisecond

// A gpuFleet is the agents that run members of requests. Neither its list nor its agents' descriptions change.
type gpuFleet struct {
	agents []*gpuAgent

	mu     sync.Mutex
	newest term
}

func (f *gpuFleet) announce(t term) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.newest.ElectedMaster == nil || f.newest.Epoch() < t.Epoch() {
		f.newest = t
	}
}

func (f *gpuFleet) master() term {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.newest
}

// A gpuAgent keeps to the table in docs/client.md. Its maps are by executor.
type gpuAgent struct {
	self allocator.AddAgent

	mu sync.Mutex
	actor
	running, ended map[string]*memberRun
	seen           map[string]bool
	restart        string // until a report has been taken
	silentUntil    time.Duration
}

type memberRun struct {
	client.Task
	place   int // in the history
	requeue *bool
}

// reportToMasters drives an agent. It is slow to learn of a new master, so an old one still gets reports.
func (a actor) reportToMasters(g *gpuAgent) {
	var master term
	for a.pauseJobs(a.ctx, 150*time.Millisecond) {
		if master.ElectedMaster == nil || a.IntN(2) == 0 {
			master = a.gpus.master()
		}
		if report, speaks := g.report(); speaks && master.ElectedMaster != nil {
			to := master
			a.transmit(func() { a.deliverReport(to, g, report) })
		}
	}
}

func (w *Workload) deliverReport(t term, g *gpuAgent, report client.AgentReport) {
	if t.ctx.Err() != nil {
		return
	}
	var place int
	w.recordRequests(func(r *history.Requests) {
		place = len(r.Reports)
		r.Reports = append(r.Reports, history.Report{Agent: g.self.Agent, Epoch: t.Epoch(), Call: w.recorder.Now(), Return: history.Forever, Restart: report.Restart != ""})
	})
	err := t.Report(report)
	w.recordRequests(func(r *history.Requests) {
		r.Reports[place].Return, r.Reports[place].Taken = w.recorder.Now(), err == nil
	})
	if err == nil {
		w.transmit(func() { g.forget(report) })
	} else if errors.Is(err, client.ErrRefused) && t.Err() == nil {
		w.recorder.Mishap(fmt.Sprintf("a report of %s was refused at %v: %v", g.self.Agent, w.recorder.Now(), err))
	}
}

// sendTask carries an order to launch or to evict.
func (w *Workload) sendTask(task client.Task) {
	for _, g := range w.gpus.agents {
		if g.self.Agent == task.Agent.ID {
			w.transmit(func() { g.obey(task) })
		}
	}
}

// disturbAgents restarts one now and then, or silences it for about as long as its master will wait.
func (a actor) disturbAgents() {
	for a.pauseJobs(a.busy, 2500*time.Millisecond) {
		g := a.gpus.agents[a.IntN(len(a.gpus.agents))]
		g.mu.Lock()
		if a.IntN(2) == 0 {
			a.recordRequests(func(r *history.Requests) {
				r.Restarts = append(r.Restarts, history.Restart{Agent: g.self.Agent, At: a.recorder.Now()})
			})
			g.start()
		} else {
			g.silentUntil = a.recorder.Now() + a.agentTimeout()/2 + time.Duration(a.Int64N(int64(2*a.agentTimeout())))
		}
		g.mu.Unlock()
	}
}

// start stops what runs, and forgets everything. The caller holds g.mu.
func (g *gpuAgent) start() {
	for _, run := range g.running {
		g.end(run, history.Stopped)
	}
	for _, run := range g.ended {
		g.drop(run)
	}
	g.running, g.ended, g.seen = map[string]*memberRun{}, map[string]*memberRun{}, map[string]bool{}
	g.restart = fmt.Sprint(g.Uint64())
}

func (g *gpuAgent) silent() bool { return g.recorder.Now() < g.silentUntil }

func (g *gpuAgent) report() (_ client.AgentReport, speaks bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	report := client.AgentReport{Agent: g.self, Restart: g.restart}
	for _, executor := range slices.Sorted(maps.Keys(g.running)) {
		report.Agent.Used = append(report.Agent.Used, g.running[executor].Holding())
	}
	for _, executor := range slices.Sorted(maps.Keys(g.ended)) {
		release := g.ended[executor].Release()
		release.Requeue = g.ended[executor].requeue
		report.Ended = append(report.Ended, release)
	}
	return report, !g.silent()
}

// forget follows the news that a report has been taken.
func (g *gpuAgent) forget(report client.AgentReport) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.restart == report.Restart {
		g.restart = ""
	}
	for _, release := range report.Ended {
		if run := g.ended[release.Executor]; run != nil {
			g.drop(run)
		}
	}
}

func (g *gpuAgent) obey(task client.Task) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch id := task.Executor; {
	case g.restart != "" || g.silent():
		return
	case task.Evicted && g.running[id] != nil:
		g.end(g.running[id], history.Stopped)
	case task.Evicted && g.ended[id] == nil:
		g.end(g.begin(task), history.NeverStarted)
	case task.Evicted || g.seen[id]:
	case g.busy.Err() == nil && g.IntN(30) == 0:
		g.end(g.begin(task), history.FailedLaunch)
	default:
		run, mean := g.begin(task), g.jobTime(meanRunTime)
		if g.busy.Err() != nil {
			mean /= 4 // The end waits for the whole queue.
		}
		time.AfterFunc(mean/2+time.Duration(g.Int64N(int64(mean))), func() {
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.running[id] == run {
				g.end(run, history.Completed)
			}
		})
	}
	g.seen[task.Executor] = true
}

func (g *gpuAgent) begin(task client.Task) *memberRun {
	run := &memberRun{Task: task}
	g.running[task.Executor] = run
	g.recordRequests(func(r *history.Requests) {
		run.place = len(r.Runs)
		r.Runs = append(r.Runs, history.Run{
			Member:  history.Member{Executor: task.Executor, Agent: g.self.Agent, Amounts: amounts(task.Resources), Devices: task.Devices["gpus"]},
			Request: task.Request, Role: task.Role, Start: g.recorder.Now(), End: history.Forever, Forgotten: history.Forever,
		})
	})
	return run
}

func (g *gpuAgent) end(run *memberRun, how history.Ending) {
	if how == history.Completed || how == history.FailedLaunch {
		run.requeue = new(how == history.FailedLaunch)
	}
	delete(g.running, run.Executor)
	g.ended[run.Executor] = run
	g.recordRequests(func(r *history.Requests) { r.Runs[run.place].End, r.Runs[run.place].Ending = g.recorder.Now(), how })
}

func (g *gpuAgent) drop(run *memberRun) {
	delete(g.ended, run.Executor)
	g.recordRequests(func(r *history.Requests) { r.Runs[run.place].Forgotten = g.recorder.Now() })
}

// view is the agent as it sees itself.
func (g *gpuAgent) view() history.Agent {
	report, _ := g.report()
	return history.Agent{State: string(allocator.Registered), Total: amounts(g.self.Total), Holdings: holdings(nil, report.Agent.Used)}
}
