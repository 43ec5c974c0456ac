// Bench measures Allot against its targets, side by side with an earlier commit of its own, with etcd and
// with bare Raft. It runs on Linux, and is a module of its own so that Allot does not depend on etcd's client.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// earlierCommit is the build of Allot that was timed beside Mesos, and that gains are counted from.
const earlierCommit = "de3e90a"

type options struct {
	allot, dir, plot      string
	earlier               string // the binary of earlierCommit; empty if there is none
	only                  []string
	rounds, kills, shrink int
	turn                  time.Duration
}

// A section is one table, and has measures that can be asked for by name.
type section struct {
	name, title string
	measures    []string
	run         func(ctx context.Context, l *lab, measures []string) ([]row, error)
}

// Replays come first, while this process is small: Linux counts its peak memory as the least of a child's.
var sections = []section{
	{"cycles", "Cycles, side by side with " + earlierCommit + ". Mesos is not run: its ratio is the one measured beside that commit, times the gain in this run", workloadNames(), measureCycles},
	{"constraints", "A cycle with constraints, against one without", []string{"constraints"}, measureConstraints},
	{"scaling", "Ten times the agents or the queue", []string{"ten-agents", "ten-queue"}, measureScaling},
	{"gang", "A gang, against a cycle of offers", []string{"gang"}, measureGang},
	{"commits", "Commits, side by side", []string{"latency", "callers", "queued"}, measureCommits},
	{"placements", "Members placed, side by side", []string{"placements"}, measurePlacements},
	{"wait", "From a request to its placement", []string{"wait"}, measureWait},
	{"failover", "Failover, side by side", []string{"failover"}, measureFailover},
	{"stalls", "Writes beside snapshots and cycles", []string{"stalls"}, measureStalls},
}

// sectionLimit ends a section whose cluster has stopped answering.
const sectionLimit = 20 * time.Minute

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	var err error
	if len(os.Args) > 1 && os.Args[1] == bareCommand {
		stop()
		err = serveBare(os.Args[2], os.Args[3], os.Args[4], os.Args[5:])
	} else if o, flagErr := parseFlags(); flagErr != nil {
		err = flagErr
	} else {
		err = run(ctx, o)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (o options, err error) {
	var names []string
	for _, s := range sections {
		names = slices.Compact(slices.Concat(names, []string{s.name}, s.measures))
	}
	only := flag.String("only", "", "run only these `measures`, with commas between: "+strings.Join(names, ", "))
	flag.StringVar(&o.allot, "allot", "bin/allot", "the `binary` to measure")
	flag.StringVar(&o.earlier, "earlier", "bin/allot-"+earlierCommit, "the `binary` of "+earlierCommit+"; if there is none, its rows are left out")
	flag.StringVar(&o.dir, "dir", "bin", "the `directory` for temporary data, on the disk to be measured")
	flag.StringVar(&o.plot, "plot", "", "write an SVG plot to this `file`")
	flag.IntVar(&o.rounds, "rounds", 3, "how often to repeat each measure")
	flag.DurationVar(&o.turn, "turn", 2*time.Second, "how long each system writes in a round")
	flag.IntVar(&o.kills, "kills", 15, "how many leaders to kill")
	flag.IntVar(&o.shrink, "shrink", 1, "divide the agents of constraints, scaling, wait, failover and stalls by this, for a quick trial")
	flag.Parse()
	if flag.NArg() > 0 || min(o.rounds, o.kills, o.shrink) < 1 || o.shrink > 500 || o.turn <= 0 {
		return o, errors.New("want only flags, with positive numbers and -shrink at most 500; see -help")
	}
	if _, err := os.Stat(o.earlier); err != nil {
		log.Printf("skipping %s, which make bench builds if the checkout has its history: %v", earlierCommit, err)
		o.earlier = ""
	}
	o.only = strings.Split(cmp.Or(*only, strings.Join(names, ",")), ",")
	for _, name := range o.only {
		if !slices.Contains(names, name) {
			return o, fmt.Errorf("-only: %q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	return o, nil
}

func run(ctx context.Context, o options) error {
	// The plot is written last, and cannot be made again without measuring again.
	if _, err := os.Stat(filepath.Dir(o.plot)); err != nil {
		return fmt.Errorf("-plot: %w", err)
	}
	var all []row
	for _, s := range sections {
		measures := slices.DeleteFunc(slices.Clone(s.measures), func(name string) bool {
			return !slices.Contains(o.only, s.name) && !slices.Contains(o.only, name)
		})
		if len(measures) == 0 {
			continue
		}
		rows, err := s.measure(ctx, o, measures)
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		printTable(os.Stdout, s.title, rows)
		all = append(all, rows...)
	}
	if o.plot == "" {
		return nil
	}
	return os.WriteFile(o.plot, plot(all), 0o644)
}

// measure gives the section a lab of its own, so that no process of an earlier one competes with it.
func (s section) measure(ctx context.Context, o options, measures []string) ([]row, error) {
	log.Println("measuring", strings.Join(measures, ", "))
	ctx, cancel := context.WithTimeout(ctx, sectionLimit)
	defer cancel()
	ctx, l, err := openLab(ctx, o)
	if err != nil {
		return nil, err
	}
	defer l.close()
	rows, err := s.run(ctx, l, measures)
	return rows, cmp.Or(context.Cause(ctx), err)
}
