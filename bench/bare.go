package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

// bareCommand, as the first argument, makes this program a node of bare Raft.
const bareCommand = "bare-raft-node"

// A bareLeader is the HTTP address of the leader of three processes that only replicate.
type bareLeader string

func startBare(ctx context.Context, l *lab) (leader bareLeader, err error) {
	self, selfErr := os.Executable()
	clients, peers, err := freeAddresses()
	if err = errors.Join(selfErr, err); err != nil {
		return "", err
	}
	_, err = l.startNodes(ctx, "raft", func(i int, dir string) []string {
		return append([]string{self, bareCommand, dir, clients[i], peers[i]}, peers...)
	})
	if err != nil {
		return "", err
	}
	err = await(ctx, "bare Raft's leader", func(ctx context.Context) bool {
		return slices.ContainsFunc(clients, func(address string) bool {
			leader = bareLeader(address)
			return leader.write(ctx, 1) == nil
		})
	})
	return leader, err
}

// write commits one entry that is as large as n commands.
func (b bareLeader) write(ctx context.Context, n int) error {
	_, err := fetch(ctx, http.MethodPost, "http://"+string(b), strings.Repeat(payload, n))
	return err
}

func fetch(ctx context.Context, method, url, body string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", url, response.Status, reply)
	}
	return string(reply), err
}

// serveBare sets up the batching as Allot does, and never takes a snapshot. It appends straight
// to bolt, and its leader writes before it sends. Allot does neither, so it is no limit for latency.
func serveBare(dir, httpAddr, raftAddr string, peers []string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	store, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "raft.db"),
		BoltOptions: &bbolt.Options{NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	logs, cacheErr := raft.NewLogCache(512, store)
	transport, tcpErr := raft.NewTCPTransportWithConfig(raftAddr, nil, &raft.NetworkTransportConfig{MaxPool: 3, MaxRPCsInFlight: 1, Timeout: 5 * time.Second})
	if err := errors.Join(err, cacheErr, tcpErr); err != nil {
		return err
	}
	config := raft.DefaultConfig()
	config.LocalID, config.BatchApplyCh, config.MaxAppendEntries, config.SnapshotInterval = raft.ServerID(raftAddr), true, 256, sectionLimit
	var members raft.Configuration
	for _, peer := range peers {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(peer), Address: raft.ServerAddress(peer)})
	}
	snapshots := raft.NewDiscardSnapshotStore()
	if err := raft.BootstrapCluster(config, logs, store, snapshots, transport, members); err != nil {
		return err
	}
	r, err := raft.NewRaft(config, idleMachine{}, logs, store, snapshots, transport)
	if err != nil {
		return err
	}
	return http.ListenAndServe(httpAddr, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		entry := make([]byte, max(0, request.ContentLength))
		_, err := io.ReadFull(request.Body, entry)
		if err == nil {
			err = r.Apply(entry, 0).Error()
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}))
}

type idleMachine struct{}

func (idleMachine) Apply(*raft.Log) any                 { return nil }
func (idleMachine) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }
func (idleMachine) Restore(io.ReadCloser) error         { return errors.ErrUnsupported }
