package usage

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/allot/allot/allocator/resources"
)

// StaleAfter is how long a sample counts, and the longest span that gives a rate.
const StaleAfter = time.Minute

const (
	// A window is kept as this many peaks, so one is remembered for up to a fifth too long.
	peaksPerWindow = 5
	// A clock that kept pace with ours, and then gains this much between two samples, has jumped.
	jumpSeconds = 5
)

// measured are the resources whose use statistics show.
var measured = [...]string{"cpus", "mem"}

// A reading has an amount for each of measured, which is negative if it is not known.
type reading [len(measured)]float64

var unknown = reading{-1, -1}

// A History is what one agent's executors have used lately. The zero value is
// ready. It keeps a fixed amount for each executor that has been sampled within
// the window. Times are the caller's own, from any origin, and must not run backwards.
type History struct {
	series map[name]*series
	window time.Duration // of the last report
}

type series struct {
	latest   Statistics
	received time.Duration
	present  bool // the last report had statistics for it
	inStep   bool // the agent's clock kept pace with ours up to latest
	used     reading
	peaks    []peak // oldest first
}

type peak struct {
	since, until time.Duration // its first and last samples
	used         reading
}

// Record takes in a report that has just arrived. From now on all peaks count for the
// length of the window. It returns the time after which one of its samples is stale.
func (h *History) Record(now, window time.Duration, report Report) (fresh time.Duration) {
	if h.series == nil {
		h.series = map[name]*series{}
	}
	for _, s := range h.series {
		s.present = false
	}
	h.window, fresh = window, now+StaleAfter
	for _, sample := range report.Executors {
		if sample.Statistics == nil {
			continue
		}
		s := h.series[sample.name()]
		if s == nil {
			s = &series{}
			h.series[sample.name()] = s
		}
		s.record(now, window, sample.Statistics.clone())
		fresh = min(fresh, s.received+StaleAfter)
	}
	// One that is still reported stays however old it is, or its next repeat would pass for news.
	maps.DeleteFunc(h.series, func(_ name, s *series) bool { return !s.present && now-s.received > max(window, StaleAfter) })
	return fresh
}

// Keep forgets all executors but those given.
func (h *History) Keep(executors []Executor) {
	kept := make(map[name]*series, min(len(executors), len(h.series)))
	for _, e := range executors {
		if s := h.series[e.name()]; s != nil {
			kept[e.name()] = s
		}
	}
	h.series = kept
}

func (s *Statistics) clone() Statistics {
	c := *s
	values := new([7]float64)
	for i, f := range c.fields() {
		if *f.value != nil {
			values[i], *f.value = **f.value, &values[i]
		}
	}
	return c
}

func (s *series) record(now, window time.Duration, next Statistics) {
	s.present = true
	last, gap := s.latest, (now - s.received).Seconds()
	timed := last.Timestamp != nil && next.Timestamp != nil
	span := value(next.Timestamp) - value(last.Timestamp)
	if timed && span == 0 && next.equal(last) {
		return // A repeat, or a collector that is stuck, does not keep a sample fresh.
	}
	user, system := value(next.CPUsUserTimeSecs)-value(last.CPUsUserTimeSecs), value(next.CPUsSystemTimeSecs)-value(last.CPUsSystemTimeSecs)
	counted := last.CPUsUserTimeSecs != nil && next.CPUsUserTimeSecs != nil
	reset := counted && (user < 0 || system < 0)
	// After a silence a long span is no jump, but it is too long for a rate.
	long, silent := span > StaleAfter.Seconds(), gap > StaleAfter.Seconds()
	jumped := timed && (span <= 0 || long && !silent || s.inStep && span > gap+jumpSeconds)

	s.latest, s.received, s.used, s.inStep = next, now, unknown, timed && math.Abs(span-gap) < span/4
	if reset || jumped {
		return
	}
	if timed && counted && !long && !silent {
		s.used[0] = min((user+system)/span, math.MaxInt32)
	}
	if next.MemRSSBytes != nil || next.MemTotalBytes != nil {
		s.used[1] = max(value(next.MemRSSBytes), value(next.MemTotalBytes)) / (1 << 20)
	}
	s.peaks = slices.DeleteFunc(s.peaks, func(p peak) bool { return now-p.until >= window })
	if n := len(s.peaks); n == 0 || n <= peaksPerWindow && now-s.peaks[n-1].since >= window/peaksPerWindow {
		s.peaks = append(s.peaks, peak{since: now, used: unknown})
	}
	newest := &s.peaks[len(s.peaks)-1]
	newest.until, newest.used = now, newest.used.max(s.used)
}

func value(v *float64) float64 { return *cmp.Or(v, new(0.0)) }

func (s *Statistics) equal(t Statistics) bool {
	theirs := t.fields()
	for i, f := range s.fields() {
		if value(*f.value) != value(*theirs[i].value) {
			return false
		}
	}
	return true
}

func (r reading) max(s reading) reading { return reading{max(r[0], s[0]), max(r[1], s[1])} }

// View sets what is used beside an agent's total and its executors, of which it
// reads the names and Allocated.
func (h *History) View(now time.Duration, total resources.Bag, executors []Executor) View {
	v := View{Total: total, Executors: make([]Executor, len(executors)), UsageSlack: map[string]float64{}, AllocationSlack: map[string]float64{}}
	var allocated resources.Bag
	for i, given := range executors {
		e := Executor{Framework: given.Framework, Executor: given.Executor, Allocated: given.Allocated}
		if s := h.series[e.name()]; s != nil && s.present && now-s.received <= StaleAfter {
			s.describe(now, h.window, &e)
		}
		owned := e.Allocated.Filter(isFirm)
		for name, used := range e.Used {
			if idle := round(owned.Size(name).Float() - used); idle > 0 {
				v.UsageSlack[name] = round(v.UsageSlack[name] + idle)
			}
		}
		v.Executors[i], allocated = e, allocated.Add(owned)
	}
	for name, amount := range total.Filter(isFirm).Sub(allocated).Quantities().All() {
		v.AllocationSlack[name] = round(amount.Float())
	}
	return v
}

func (s *series) describe(now, window time.Duration, e *Executor) {
	highest := s.used
	for _, p := range s.peaks {
		if now-p.until < window {
			highest = highest.max(p.used)
		}
	}
	e.Statistics, e.Used, e.Peak = new(s.latest), map[string]float64{}, map[string]float64{}
	for i, name := range measured {
		if s.used[i] >= 0 {
			e.Used[name], e.Peak[name] = round(s.used[i]), round(highest[i])
		}
	}
}

// round keeps the thousandths that all amounts have.
func round(v float64) float64 { return math.Round(v*1000) / 1000 }
