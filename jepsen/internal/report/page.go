package report

import (
	"bytes"
	_ "embed" // for the page
	"html/template"
	"math"
	"os"
	"slices"
	"time"

	"github.com/allot/allot/jepsen/internal/history"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("").Parse(pageText))

// The chart, in pixels. Latency runs from 1 ms to 100 s, and below it each kind of fault has a lane.
const (
	left, width        = 130, 960
	decade, plotHeight = 56, 5 * decade
	laneHeight         = 16
)

type dot struct {
	X, Y  int
	Class string
}

type mark struct {
	X, Y, Width int
	Label       string
}

type chart struct {
	*Result
	Height                         int
	Dots                           map[dot]bool // Those that fall on one pixel are drawn once.
	Bands, Lanes, Times, Latencies []mark
}

// WriteHTML writes a page that needs no other file.
func (r *Result) WriteHTML() error {
	var html bytes.Buffer
	if err := page.Execute(&html, r.chart()); err != nil {
		return err
	}
	return os.WriteFile(r.page(), html.Bytes(), 0o600)
}

func (r *Result) chart() chart {
	c, end := chart{Result: r, Dots: map[dot]bool{}}, r.Duration
	for _, op := range r.History.Ops {
		end = max(end, op.Return)
	}
	x := func(at time.Duration) int { return left + int(width*at.Seconds()/end.Seconds()) }
	y := func(latency time.Duration) int {
		return 10 + plotHeight - int(decade*min(5, max(0, math.Log10(latency.Seconds()*1000))))
	}
	for _, op := range r.History.Ops {
		class := "refused"
		if op.Outcome == history.OK || op.Outcome == history.Unknown {
			class = string(op.Outcome)
		}
		c.Dots[dot{x(op.Call), y(op.Return - op.Call), class}] = true
	}
	for latency := time.Millisecond; latency <= 100*time.Second; latency *= 10 {
		c.Latencies = append(c.Latencies, mark{Y: y(latency), Label: latency.String()})
	}
	var kinds []string
	for _, f := range r.History.Faults {
		if !slices.Contains(kinds, f.Kind) {
			kinds = append(kinds, f.Kind)
			c.Lanes = append(c.Lanes, mark{Y: plotHeight + 30 + laneHeight*len(kinds), Label: f.Kind})
		}
		c.Bands = append(c.Bands, mark{x(f.Start), c.Lanes[slices.Index(kinds, f.Kind)].Y, max(2, x(f.End)-x(f.Start)), f.Kind + ": " + f.Detail})
	}
	for at, step := time.Duration(0), (end/8).Truncate(time.Second)+time.Second; at <= end; at += step {
		c.Times = append(c.Times, mark{X: x(at), Y: plotHeight + 26, Label: at.String()})
	}
	c.Height = plotHeight + 50 + laneHeight*len(kinds)
	return c
}
