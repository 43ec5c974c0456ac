package main

import (
	"fmt"
	"io"
	"math"
	"slices"
)

// A row is one figure of Allot's, and what it is held against, if anything.
type row struct {
	title    string
	unit     unit
	allot    float64
	against  string
	baseline float64
	target   target
}

type unit int

const (
	seconds unit = iota
	perSecond
	mebibytes
	count
)

func (u unit) format(v float64) string {
	switch {
	case u == seconds && v < 1:
		return figure(v*1000) + " ms"
	case u == seconds:
		return figure(v) + " s"
	case u == perSecond:
		return figure(v) + "/s"
	case u == mebibytes:
		return figure(v) + " MiB"
	}
	return figure(v)
}

func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

// A target bounds a row's ratio. The zero value asks for nothing.
type target struct {
	sense     sense
	must, aim float64
}

type sense string

const (
	ceiling sense = "at most"
	floor   sense = "at least"
	speedup sense = "faster by" // The ratio is the baseline's time over Allot's.
)

func atMost(ratio float64) target  { return target{sense: ceiling, must: ratio} }
func atLeast(ratio float64) target { return target{sense: floor, must: ratio} }

// none is for a count that must be zero, and has no baseline.
var none = target{sense: "none"}

func (r row) ratio() float64 {
	if r.target.sense == speedup {
		return r.baseline / r.allot
	}
	return r.allot / r.baseline
}

// margin is how many times better than a bound the row is.
func (r row) margin(bound float64) float64 {
	if r.target.sense == ceiling {
		return bound / r.ratio()
	}
	return r.ratio() / bound
}

func printTable(w io.Writer, title string, rows []row) {
	fmt.Fprintf(w, "## %s\n\n| Measure | Allot | Against | Ratio | Must | Aim |\n| --- | --- | --- | --- | --- | --- |\n", title)
	verdict := map[bool]string{true: "met", false: "MISSED"}
	for _, r := range rows {
		var against, ratio, must, aim string
		if r.against != "" {
			against, ratio = r.against+": "+r.unit.format(r.baseline), figure(r.ratio())+"x"
		}
		if t := r.target; t == none {
			must = "none: " + verdict[r.allot == 0]
		} else if t.must > 0 {
			must = fmt.Sprintf("%s %gx: %s", t.sense, t.must, verdict[r.margin(t.must) >= 1])
		}
		if t := r.target; t.aim > 0 {
			aim = fmt.Sprintf("%gx: %s", t.aim, verdict[r.margin(t.aim) >= 1])
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s |\n", r.title, r.unit.format(r.allot), against, ratio, must, aim)
	}
	fmt.Fprintln(w)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func p99(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(0.99*float64(len(values))))-1]
}
