package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
	"github.com/allot/allot/jepsen/internal/history"
)

// mostOpenJobs is enough to keep some waiting, and few enough to end soon after the faults.
const mostOpenJobs = 8

// submitJobs is a master's framework. It keeps the queue filled, and removes the records of jobs that have ended.
func (a actor) submitJobs(t term) {
	a.write(t.ctx, t.Session, history.Op{Key: jobsFramework}, addJobs)
	for n := 0; a.pauseJobs(t.ctx, 300*time.Millisecond) && a.busy.Err() == nil; {
		requests, err := client.Collect(a.cluster.Requests(t.ctx))
		if err != nil {
			continue
		}
		var open []string
		for _, r := range requestsOf(requests) {
			if r.Open() {
				open = append(open, r.ID)
			} else {
				a.removeJob(t, r.ID, func(job *history.Job) { job.Final = &r })
			}
		}
		if len(open) > 0 && a.IntN(12) == 0 {
			a.removeJob(t, open[a.IntN(len(open))], func(job *history.Job) { job.Cancelled = true })
		}
		for range min(3, mostOpenJobs-len(open)) {
			n++
			a.addJob(t.ctx, t.Session, fmt.Sprintf("job-%d-%d", a.epoch, n), a.drawJob())
		}
	}
}

func (a actor) drawJob() history.Job {
	shapes := []history.Job{
		{Count: 1, GPUs: 1000}, {Count: 1, GPUs: 4000}, {Count: 3, GPUs: 2000},
		{Count: 3, GPUs: 500}, {Count: 2, GPUs: 300}, {Count: 2, GPUs: 700, Gang: true},
		{Count: 2, GPUs: 4000, Gang: true, InRack: true}, {Count: 3, GPUs: 2000, Gang: true, InRack: true}, {Count: 2, GPUs: 3000, Gang: true},
	}
	job := shapes[a.IntN(len(shapes))]
	job.Role, job.Priority = jobRoles[a.IntN(len(jobRoles))], a.IntN(3)
	job.Preemptible = guaranteedGPU[job.Role] == 0 || a.IntN(2) == 0
	job.Duration = a.jobTime(meanRunTime) * time.Duration(a.IntN(4)) // Some members overrun the shortest.
	return job
}

func (a actor) addJob(ctx context.Context, session *client.Session, id string, job history.Job) history.Op {
	command := allocator.AddRequest{
		Framework: jobsFramework, Request: id, Role: job.Role, Gang: job.Gang, Priority: job.Priority, Preemptible: job.Preemptible,
		Groups: []allocator.Group{{Count: new(job.Count), Resources: resources.MustParse(fmt.Sprint("cpus:1;gpus:", float64(job.GPUs)/1000))}},
	}
	if job.InRack {
		command.Within = "rack"
	}
	if job.Duration > 0 {
		command.DurationSeconds = new(job.Duration.Seconds())
	}
	job.Asked = a.recorder.Now()
	a.recordRequests(func(r *history.Requests) { r.Jobs[id] = &job })
	op, _ := a.write(ctx, session, history.Op{Key: id}, command)
	a.recordRequests(func(*history.Requests) { job.Index = op.Index })
	return op
}

// removeJob first notes the reason in the history.
func (a actor) removeJob(t term, id string, note func(*history.Job)) {
	a.recordRequests(func(r *history.Requests) { note(r.Jobs[id]) })
	a.write(t.ctx, t.Session, history.Op{Kind: history.RemoveRequest, Key: id}, allocator.RemoveRequest{Framework: jobsFramework, Request: id})
}
