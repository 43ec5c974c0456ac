package main

import (
	"context"
	"crypto/rand"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/client"
)

// An agent runs shell commands. Its maps are by executor.
type agent struct {
	mu      sync.Mutex
	running map[string]runningTask
	ended   map[string]allocator.Release // until a master has taken the report
	// seen makes a repeated or late order start nothing. A real agent would forget an executor after some hours.
	seen    map[string]bool
	restart string // until a master has taken a report
}

type runningTask struct {
	task client.Task
	stop context.CancelFunc
}

// runAgent reports to whichever master leads, until the context ends.
func runAgent(ctx context.Context, allot *client.Client, self allocator.AddAgent, listener net.Listener) error {
	a := &agent{running: map[string]runningTask{}, ended: map[string]allocator.Release{}, seen: map[string]bool{}, restart: rand.Text()}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	go http.Serve(listener, receive(func(o order) error { a.obey(ctx, &tasks, o); return nil })) //nolint:errcheck // It ends with the process.

	var master client.Master
	for ; ctx.Err() == nil; pause(ctx) {
		report := a.report(self)
		err := post(ctx, master.Address, report)
		if err == nil {
			a.forget(report.Ended)
			continue
		}
		if master.Live {
			log.Print(err)
		}
		if master, err = allot.Master(ctx); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (a *agent) report(self allocator.AddAgent) client.AgentReport {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.running {
		self.Used = append(self.Used, r.task.Holding())
	}
	return client.AgentReport{Agent: self, Ended: slices.Collect(maps.Values(a.ended)), Restart: a.restart}
}

func (a *agent) forget(reported []allocator.Release) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.restart = ""
	for _, release := range reported {
		delete(a.ended, release.Executor)
	}
}

func (a *agent) obey(ctx context.Context, tasks *sync.WaitGroup, o order) {
	a.mu.Lock()
	defer a.mu.Unlock()
	id := o.Task.Executor
	r, running := a.running[id]
	_, ended := a.ended[id]
	switch {
	case a.restart != "":
		return
	case o.Task.Evicted && running:
		r.stop()
	case o.Task.Evicted && !ended:
		a.ended[id] = o.Task.Release()
	case !o.Task.Evicted && !a.seen[id] && ctx.Err() == nil:
		ctx, stop := context.WithCancel(ctx)
		a.running[id] = runningTask{o.Task, stop}
		tasks.Go(func() { defer stop(); a.run(ctx, o) })
	}
	a.seen[id] = true
}

// supervised runs a command, and kills its process group once the agent's end of a pipe is closed. So a task cannot outlive the agent.
const supervised = `exec 3<&0; (read -r _ <&3; kill -9 0) & sh -c "$0" </dev/null`

func (a *agent) run(ctx context.Context, o order) {
	shell := exec.CommandContext(ctx, "sh", "-c", supervised, o.Command)
	shell.Env = append(os.Environ(), "JOB="+strings.TrimSuffix(o.Task.Request, filepath.Ext(o.Task.Request)), "TASK="+o.Task.Executor, "AGENT="+o.Task.Agent.ID)
	shell.Stdout, shell.Stderr, shell.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	shell.Cancel = func() error { return syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }
	_, err := shell.StdinPipe()
	if err == nil {
		err = shell.Run()
	}
	if err != nil {
		log.Printf("a task of job %q: %v", o.Task.Request, err)
	}
	release := o.Task.Release()
	// One that could not start waits again. One that ran to its end is done, even if an eviction is on its way.
	if state := shell.ProcessState; state == nil || state.Exited() {
		release.Requeue = new(state == nil)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.running, o.Task.Executor)
	a.ended[o.Task.Executor] = release
}
