package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A lab owns the processes and files of one section.
type lab struct {
	options
	root      string
	fail      context.CancelCauseFunc
	processes []*process
}

// openLab returns a context that ends when the lab is closed, or one of its servers dies.
func openLab(ctx context.Context, o options) (context.Context, *lab, error) {
	root, err := os.MkdirTemp(o.dir, "bench-")
	if err != nil {
		return nil, nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	return ctx, &lab{options: o, root: root, fail: fail}, nil
}

func (l *lab) close() {
	l.fail(nil)
	for _, p := range l.processes {
		p.kill()
	}
	if err := os.RemoveAll(l.root); err != nil {
		log.Println(err)
	}
}

// command makes a process that has default settings, and that dies with this one even after kill -9.
func command(ctx context.Context, line ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "ALLOT_") || strings.HasPrefix(variable, "ETCD_")
	})
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// A process is a server that can be killed and started again.
type process struct {
	lab  *lab
	dir  string // for its data, with the log beside it
	line []string
	kill func() // returns once it is gone
}

// startNodes starts three servers, each with the command line that is made for it.
func (l *lab) startNodes(ctx context.Context, system string, line func(i int, dir string) []string) ([]*process, error) {
	nodes := make([]*process, 3)
	for i := range nodes {
		dir := filepath.Join(l.root, fmt.Sprint(system, len(l.processes)))
		nodes[i] = &process{lab: l, dir: dir, line: line(i, dir), kill: func() {}}
		l.processes = append(l.processes, nodes[i])
		if err := nodes[i].start(ctx); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (p *process) start(ctx context.Context) error {
	output, err := os.Create(p.dir + ".log")
	if err != nil {
		return err
	}
	defer output.Close()
	ctx, cancel := context.WithCancel(ctx)
	cmd := command(ctx, p.line...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		cancel()
		return err
	}
	gone := make(chan struct{})
	p.kill = func() {
		cancel()
		<-gone
	}
	go func() {
		defer close(gone)
		if err := cmd.Wait(); ctx.Err() == nil {
			said := p.log()
			p.lab.fail(fmt.Errorf("%s stopped: %w\n%s", filepath.Base(p.dir), err, said[max(0, len(said)-2000):]))
		}
	}()
	return nil
}

// log returns what the process has said since its last start.
func (p *process) log() string {
	text, _ := os.ReadFile(p.dir + ".log") // It was created before the process was.
	return string(text)
}

// freeAddresses finds two addresses for each of three nodes. They are on a random
// loopback host, where nothing else is likely to take a port while its node is down.
func freeAddresses() (clients, peers []string, err error) {
	host := fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	var addresses []string
	for range 6 {
		listener, err := net.Listen("tcp", host)
		if err != nil {
			return nil, nil, err
		}
		defer listener.Close() //nolint:errcheck // It has served nobody.
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses[:3], addresses[3:], nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// await polls until a condition holds.
func await(ctx context.Context, what string, holds func(context.Context) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for !holds(ctx) {
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
	return nil
}
