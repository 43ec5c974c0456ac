package testbed

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/allot/allot/jepsen/chaos"
	"github.com/allot/allot/jepsen/internal/history"
)

// A realMachine runs "allot server". Its disk is in a directory, with the log beside it.
type realMachine struct {
	dir     string
	command []string // without --peers
	peers   string
}

type realProcess struct {
	cmd    *exec.Cmd
	orders *json.Encoder
	exited chan struct{}
}

func (m *realMachine) DataDir() string { return filepath.Join(chaos.NewDisk(m.dir).Live(), "data") }

func (m *realMachine) CutPower() error { return chaos.NewDisk(m.dir).CutPower() }

func (m *realMachine) EditData(change func(dataDir string) error) error {
	return errors.Join(change(m.DataDir()), chaos.NewDisk(m.dir).Settle())
}

func (m *realMachine) Start(first chaos.Orders, n *Node) (Process, error) {
	log, err := os.OpenFile(m.dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(log, "=== started at", n.Recorder.Now())
	var said strings.Builder
	cmd := exec.Command(m.command[0], m.command[1:]...)
	if !first.Alone {
		cmd.Args = append(cmd.Args, "--peers", m.peers)
	}
	cmd.Env, cmd.Stderr = []string{chaos.DiskVariable + "=" + m.dir}, io.MultiWriter(log, &said)
	orders, inErr := cmd.StdinPipe()
	notes, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	p := &realProcess{cmd, json.NewEncoder(orders), make(chan struct{})}
	go func() {
		defer close(p.exited)
		defer log.Close()
		for lines := bufio.NewScanner(notes); lines.Scan(); {
			n.Note(lines.Text())
		}
		fmt.Fprintln(log, "=== ended:", cmd.Wait(), "at", n.Recorder.Now())
		text := said.String()
		if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
			last := max(0, strings.LastIndex(text, "\nallot: "), strings.Index(text, "\npanic: "), strings.Index(text, "\nfatal error: "))
			n.Stopped(status.ExitStatus() == 1, text[last:])
		}
		n.Recorder.With(func(h *history.History) { h.Installs += strings.Count(text, "Installed remote snapshot") })
	}()
	p.Obey(first)
	return p, nil
}

func (p *realProcess) Obey(orders chaos.Orders) {
	_ = p.orders.Encode(orders) // If it has just died, the next start gives them.
}

func (p *realProcess) Signal(signal syscall.Signal) error { return p.cmd.Process.Signal(signal) }

func (p *realProcess) Exited() <-chan struct{} { return p.exited }
