package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/allot/allot/cluster"
	"github.com/allot/allot/internal/escape"
	"github.com/allot/allot/internal/security"
	"github.com/allot/allot/server"
)

// serverSettings is what the flags of "allot server" set.
type serverSettings struct {
	config              cluster.Config
	files               security.Files
	insecure            bool
	httpAddr, raftAddr  string
	logLevel, logFormat string
}

func serverCommand() *cobra.Command {
	var s serverSettings
	cmd := &cobra.Command{
		Use:   "server --data-dir DIR",
		Short: "Run one node",
		Long: `Run one node. The same line serves for its first start and for every restart.

A cluster is formed only when all of --peers answer and say that they are new.
After that, any majority of them serves. SIGTERM hands over leadership and stops.
SIGHUP reloads tokens and certificates.

Every flag can also come from the environment (--data-dir from ALLOT_DATA_DIR)
or from --config. A flag wins over the environment, and that over the file.`,
		Example: `  # A single node:
  allot server --data-dir ./data

  # One of three:
  allot server --name n1 --data-dir ./n1 --http-addr 127.0.0.1:7460 --raft-addr 127.0.0.1:7470 \
    --peers 127.0.0.1:7470,127.0.0.1:7471,127.0.0.1:7472`,
		Args: arguments(cobra.NoArgs),
		// Cobra looks for required flags only after this.
		PreRunE: func(cmd *cobra.Command, _ []string) error { return configure(cmd.Flags(), os.Getenv) },
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if s.config.Logger, err = newLogger(cmd.ErrOrStderr(), s.logLevel, s.logFormat); err != nil {
				return err
			}
			for i, peer := range s.config.Peers {
				s.config.Peers[i] = strings.TrimSpace(peer)
			}
			s.config.Peers = slices.DeleteFunc(s.config.Peers, func(peer string) bool { return peer == "" })
			return s.serve(cmd.Context())
		},
	}
	s.addFlags(cmd.Flags())
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("data-dir"), cmd.MarkFlagDirname("data-dir")))
	return cmd
}

func (s *serverSettings) addFlags(flags *pflag.FlagSet) {
	flags.String(configFlag, "", "a YAML `file` whose keys are these flags")
	flags.StringVar(&s.config.Name, "name", "n1", "this node's name, unique in the cluster")
	flags.StringVar(&s.config.DataDir, "data-dir", "", "the `directory` for this node's log and snapshots (required)")
	flags.StringVar(&s.httpAddr, "http-addr", defaultHTTPAddr, "the `address` on which to serve clients")
	flags.StringVar(&s.raftAddr, "raft-addr", "127.0.0.1:7470", "the `address` on which to serve the other nodes")
	flags.StringSliceVar(&s.config.Peers, "peers", nil, "the Raft `addresses` of all nodes, this one's included (default: a single node)")
	flags.StringVar(&s.config.Advertise, "advertise-addr", "", "the `address` at which the other nodes reach this one, if it is not among --peers")
	flags.DurationVar(&s.config.ElectionTimeout, "election-timeout", cluster.DefaultElectionTimeout, "how long to go without the leader before an election; raise it on slow disks or links")
	flags.StringVar(&s.logLevel, "log-level", "info", "the least `level` to log: debug, info, warn, error or off")
	flags.StringVar(&s.logFormat, "log-format", "text", "the `format` of the log: text or json")
	flags.StringVar(&s.files.Cert, "tls-cert", "", "the PEM `file` of this node's certificate, for both ports")
	flags.StringVar(&s.files.Key, "tls-key", "", "the PEM `file` of that certificate's key")
	flags.StringVar(&s.files.CA, "tls-ca", "", "the PEM `file` of the CA that signs the nodes' certificates")
	flags.StringVar(&s.files.Tokens, "tokens", "", "a `file` with lines of ROLE TOKEN; the roles are reader, master and admin")
	flags.BoolVar(&s.insecure, "insecure", false, "allow listening beyond loopback without TLS and tokens")
}

func newLogger(w io.Writer, level, format string) (hclog.Logger, error) {
	format = strings.ToLower(format) // As hclog does with the level.
	options := hclog.LoggerOptions{Name: "allot", Output: escape.Writer(w), Level: hclog.LevelFromString(level), JSONFormat: format == "json"}
	if options.Level == hclog.NoLevel {
		return nil, fmt.Errorf("log-level: %q is not debug, info, warn, error or off", level)
	}
	if format != "text" && format != "json" {
		return nil, fmt.Errorf("log-format: %q is not text or json", format)
	}
	return hclog.New(&options), nil
}

// heapFloor is kept allocated and never written, so it takes only addresses. Go collects garbage whenever the
// heap has doubled, which a busy node with a small state would otherwise do many times a second.
const heapFloor = 32 << 20

func (s *serverSettings) serve(ctx context.Context) error {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	credentials, err := security.Load(s.files)
	if err != nil {
		return err
	}
	httpListener, raftListener, err := s.listen()
	if err != nil {
		return err
	}
	node, err := server.Start(s.config, credentials, httpListener, raftListener)
	if err != nil {
		return err
	}
	log := s.config.Logger
	log.Info("listening", "name", s.config.Name, "http", httpListener.Addr().String(), "raft", raftListener.Addr().String(),
		"tls", credentials.HasTLS(), "tokens", credentials.HasTokens())
	if s.insecure && !s.secured() {
		log.Warn("running with --insecure: whoever can reach this node's ports can read and change everything")
	}
	for {
		select {
		case <-hangups:
			if err := credentials.Reload(); err != nil {
				log.Error("could not reload a file; what it held before stays in use", "error", err)
			} else {
				log.Info("reloaded tokens and certificates")
			}
		case <-ctx.Done():
			log.Info("shutting down")
			return node.Shutdown()
		case <-node.Done():
			return errors.Join(node.Err(), node.Kill())
		}
	}
}

func (s *serverSettings) secured() bool { return s.files.Cert != "" && s.files.Tokens != "" }

// listen binds neither port unless both are allowed.
func (s *serverSettings) listen() (httpListener, raftListener net.Listener, err error) {
	httpAddr, err := s.resolve("http-addr", s.httpAddr)
	if err != nil {
		return nil, nil, err
	}
	raftAddr, err := s.resolve("raft-addr", s.raftAddr)
	if err != nil {
		return nil, nil, err
	}
	if httpListener, err = net.ListenTCP("tcp", httpAddr); err != nil {
		return nil, nil, fmt.Errorf("http-addr: %w", err)
	}
	if raftListener, err = net.ListenTCP("tcp", raftAddr); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("raft-addr: %w", err), httpListener.Close())
	}
	return httpListener, raftListener, nil
}

// resolve looks a name up once, so that the address that is judged is the one that is bound.
func (s *serverSettings) resolve(flag, address string) (*net.TCPAddr, error) {
	// Go would take an empty address for any port on every interface.
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, fmt.Errorf("%s: %q is not of the form host:port", flag, address)
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if !resolved.IP.IsLoopback() && !s.secured() && !s.insecure {
		return nil, fmt.Errorf(`%s: %s is beyond loopback, which needs both TLS and tokens
Give --tls-cert, --tls-key, --tls-ca (see "allot tls init") and --tokens, or --insecure to let in anyone who can reach it`, flag, address)
	}
	return resolved, nil
}
