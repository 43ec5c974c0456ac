package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/allot/allot/cluster"
	"github.com/allot/allot/internal/server"
)

func serverCommand() *cobra.Command {
	var config cluster.Config
	var httpAddr, raftAddr, logLevel string
	cmd := &cobra.Command{
		Use:   "server --data-dir DIR",
		Short: "Run one node",
		Long: `Run one node. The same line serves for its first start and for every restart.

A cluster is formed only when all of --peers answer and say that they are new.
After that, any majority of them serves. SIGTERM hands over leadership and stops.`,
		Example: `  # A single node:
  allot server --data-dir ./data

  # One of three:
  allot server --name n1 --data-dir ./n1 --http-addr 127.0.0.1:7460 --raft-addr 127.0.0.1:7470 \
    --peers 127.0.0.1:7470,127.0.0.1:7471,127.0.0.1:7472`,
		Args: arguments(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Logger, err = newLogger(cmd.ErrOrStderr(), logLevel); err != nil {
				return err
			}
			for i, peer := range config.Peers {
				config.Peers[i] = strings.TrimSpace(peer)
			}
			config.Peers = slices.DeleteFunc(config.Peers, func(peer string) bool { return peer == "" })
			return serve(cmd.Context(), config, httpAddr, raftAddr)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.Name, "name", "n1", "this node's name, unique in the cluster")
	flags.StringVar(&config.DataDir, "data-dir", "", "the `directory` for this node's log and snapshots (required)")
	flags.StringVar(&httpAddr, "http-addr", defaultHTTPAddr, "the `address` on which to serve clients")
	flags.StringVar(&raftAddr, "raft-addr", "127.0.0.1:7470", "the `address` on which to serve the other nodes")
	flags.StringSliceVar(&config.Peers, "peers", nil, "the Raft `addresses` of all nodes, this one's included (default: a single node)")
	flags.StringVar(&config.Advertise, "advertise-addr", "", "the `address` at which the other nodes reach this one, if it is not among --peers")
	flags.DurationVar(&config.ElectionTimeout, "election-timeout", cluster.DefaultElectionTimeout, "how long to go without the leader before an election; raise it on slow disks or links")
	flags.StringVar(&logLevel, "log-level", "info", "the least `level` to log: debug, info, warn, error or off")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("data-dir"), cmd.MarkFlagDirname("data-dir")))
	return cmd
}

func newLogger(w io.Writer, level string) (hclog.Logger, error) {
	options := hclog.LoggerOptions{Name: "allot", Output: w, Level: hclog.LevelFromString(level)}
	if options.Level == hclog.NoLevel {
		return nil, fmt.Errorf("log-level: %q is not debug, info, warn, error or off", level)
	}
	return hclog.New(&options), nil
}

func serve(ctx context.Context, config cluster.Config, httpAddr, raftAddr string) error {
	httpListener, err := listen("http-addr", httpAddr)
	if err != nil {
		return err
	}
	raftListener, err := listen("raft-addr", raftAddr)
	if err != nil {
		return errors.Join(err, httpListener.Close())
	}
	s, err := server.Start(config, httpListener, raftListener)
	if err != nil {
		return err
	}
	config.Logger.Info("listening", "name", config.Name, "http", httpListener.Addr(), "raft", raftListener.Addr())
	select {
	case <-ctx.Done():
		config.Logger.Info("shutting down")
		return s.Shutdown()
	case <-s.Done():
		return errors.Join(s.Err(), s.Kill())
	}
}

func listen(flag, address string) (net.Listener, error) {
	// Go would take an empty address for any port on every interface.
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s: %q is not of the form host:port", flag, address)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}
