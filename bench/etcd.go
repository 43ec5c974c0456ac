package main

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// transactionPuts is the most that etcd takes by default.
const transactionPuts = 128

type etcdCluster struct {
	nodes     []*process
	endpoints []string
	client    *clientv3.Client
	keys      int
	writes    atomic.Int64
}

// startEtcd returns a cluster with a key for each agent, or nil if etcd is not installed.
func startEtcd(ctx context.Context, l *lab, agents int) (*etcdCluster, error) {
	binary, _ := exec.LookPath("etcd")
	if binary == "" {
		log.Println("skipping etcd, which is not on the PATH; Debian has it in etcd-server")
		return nil, nil
	}
	clients, peers, err := freeAddresses()
	if err != nil {
		return nil, err
	}
	// A transaction may not put a key twice.
	c := &etcdCluster{endpoints: clients, keys: max(agents, transactionPuts)}
	c.nodes, err = l.startNodes(ctx, "etcd", func(i int, dir string) []string {
		return []string{
			binary, "--name", fmt.Sprint("n", i), "--data-dir", dir,
			"--listen-client-urls", "http://" + clients[i], "--advertise-client-urls", "http://" + clients[i],
			"--listen-peer-urls", "http://" + peers[i], "--initial-advertise-peer-urls", "http://" + peers[i],
			"--initial-cluster", fmt.Sprintf("n0=http://%s,n1=http://%s,n2=http://%s", peers[0], peers[1], peers[2]),
		}
	})
	if err != nil {
		return nil, err
	}
	if err := c.connect(ctx, clients...); err != nil {
		return nil, err
	}
	leader, err := c.settle(ctx)
	if err == nil {
		// Left to itself, the client would send two writes in three by way of a follower.
		err = c.connect(ctx, clients[leader])
	}
	for loaded := 0; loaded < c.keys && err == nil; loaded += transactionPuts {
		err = c.write(ctx, transactionPuts)
	}
	return c, err
}

func (c *etcdCluster) connect(ctx context.Context, endpoints ...string) error {
	if c.client != nil {
		_ = c.client.Close() // It has nothing on its way.
	}
	client, err := clientv3.New(clientv3.Config{Context: ctx, Endpoints: endpoints, Logger: zap.NewNop()})
	if err == nil {
		c.client = client
		context.AfterFunc(ctx, func() { _ = client.Close() })
	}
	return err
}

// write puts the next n keys, in one transaction if there are several.
func (c *etcdCluster) write(ctx context.Context, n int) error {
	puts := c.nextPuts(n)
	op := puts[0]
	if n > 1 {
		op = clientv3.OpTxn(nil, puts, nil)
	}
	_, err := c.client.Do(ctx, op)
	return err
}

// nextPuts takes its keys in one step, so that other callers cannot make it wrap around to a key twice.
func (c *etcdCluster) nextPuts(n int) []clientv3.Op {
	puts, last := make([]clientv3.Op, n), int(c.writes.Add(int64(n)))
	for i := range puts {
		key := agentID((last - i) % c.keys)
		puts[i] = clientv3.OpPut(key, payload[len(key):])
	}
	return puts
}

// settle waits until every node follows one leader and has as much of the log as it has.
func (c *etcdCluster) settle(ctx context.Context) (leader int, err error) {
	err = await(ctx, "etcd's nodes to agree", func(ctx context.Context) bool {
		// gRPC waits a second before it dials a refused address again.
		ctx, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		var all []*clientv3.StatusResponse
		for _, endpoint := range c.endpoints {
			s, err := c.client.Status(ctx, endpoint)
			if err != nil {
				return false
			}
			all = append(all, s)
		}
		leader = slices.IndexFunc(all, func(s *clientv3.StatusResponse) bool { return s.Leader == s.Header.MemberId })
		return leader >= 0 && !slices.ContainsFunc(all, func(s *clientv3.StatusResponse) bool {
			return s.Leader != all[leader].Leader || s.RaftIndex < all[leader].RaftIndex
		})
	})
	return leader, err
}
