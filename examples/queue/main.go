// Command queue is a small job queue with a standby master. Start "allot dev", and then:
//
//	mkdir jobs
//	go run ./examples/queue master -name m1 -jobs jobs &
//	go run ./examples/queue master -name m2 -jobs jobs &
//	go run ./examples/queue agent -name a1 -resources 'cpus:4' &
//	echo '{"command": "echo $TASK on $AGENT", "resources": "cpus:1", "count": 3, "gang": true}' > new && mv new jobs/hello.json
//
// The whole master is in master.go.
package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/allocator/resources"
	"github.com/allot/allot/client"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	interrupted := ctx.Err() != nil
	stop()
	if err != nil && !interrupted {
		log.Fatal(err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || args[0] != "master" && args[0] != "agent" {
		return errors.New("usage: queue master|agent -name NAME [flags]")
	}
	flags := flag.NewFlagSet("queue "+args[0], flag.ExitOnError)
	name := flags.String("name", "", "this process's name")
	endpoints := flags.String("endpoints", "127.0.0.1:7460,127.0.0.1:7461,127.0.0.1:7462", "Allot's HTTP addresses")
	ca := flags.String("tls-ca", "", "the CA of a cluster with TLS; a token goes in ALLOT_TOKEN")
	jobs := flags.String("jobs", "jobs", "a master's directory of jobs")
	total := flags.String("resources", "cpus:2;mem:1024", "what an agent has")
	if err := flags.Parse(args[1:]); err != nil || *name == "" {
		return cmp.Or(err, errors.New("give -name"))
	}
	allot, err := connect(*endpoints, *ca)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	for err == nil && args[0] == "master" {
		if err = runMaster(ctx, allot, *name, listener, spool(*jobs)); errors.Is(err, client.ErrLeadLost) {
			log.Print(err)
			_ = listener.Close() // The next term gets its own.
			listener, err = net.Listen("tcp", "127.0.0.1:0")
		}
	}
	if err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	self := allocator.AddAgent{Agent: *name, Hostname: host}
	if self.Total, err = resources.Parse(*total); err != nil {
		return err
	}
	if self.Attributes, err = resources.ParseAttributes("port:" + port); err != nil {
		return err
	}
	return runAgent(ctx, allot, self, listener)
}

func connect(endpoints, ca string) (*client.Client, error) {
	options := []client.Option{client.WithToken(os.Getenv("ALLOT_TOKEN"))}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		roots := x509.NewCertPool()
		if err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, cmp.Or(err, fmt.Errorf("%s has no certificate", ca))
		}
		options = append(options, client.WithTLS(&tls.Config{RootCAs: roots}))
	}
	return client.New(strings.Split(endpoints, ","), options...)
}

// pause is the time between an agent's reports, and between a master's looks at its spool.
func pause(ctx context.Context) {
	select {
	case <-time.After(200 * time.Millisecond):
	case <-ctx.Done():
	}
}
