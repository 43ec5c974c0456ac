package main

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
)

// plot draws a bar from each target to what was measured. Ratios are divided by
// their targets, so that all share one logarithmic axis on which right is better.
func plot(rows []row) []byte {
	const width, top, step, labels, origin, decade = 1080, 50, 18, 550, 700, 130
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.target.must == 0 })
	x := func(margin float64) float64 { return origin + decade*min(max(math.Log10(margin), -1.1), 2.1) }
	bottom := top + step*len(rows)
	var svg bytes.Buffer
	draw := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	draw(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`, width, bottom+10)
	draw(`<rect width="100%%" height="100%%" fill="white"/>`)
	draw(`<text x="%d" y="18">Times better than the target. A ring marks the aim.</text>`, labels+10)
	for _, margin := range []float64{0.1, 1, 10, 100} {
		draw(`<path d="M%.0f %dV%d" stroke="#ccc"/>`, x(margin), top-4, bottom)
		draw(`<text x="%.0f" y="%d" text-anchor="middle">%g</text>`, x(margin), top-10, margin)
	}
	for i, r := range rows {
		y, margin, color := top+step*i+step/2, r.margin(r.target.must), "#2b7bba"
		if margin < 1 {
			color = "#d9541e"
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%s</text>`, labels, y+4, html.EscapeString(r.title+" / "+r.against))
		draw(`<path d="M%d %dH%.1f" stroke="%s" stroke-width="10"/>`, origin, y, x(margin), color)
		if r.target.aim > 0 {
			draw(`<circle cx="%.1f" cy="%d" r="4" fill="white" stroke="black"/>`, x(margin/r.margin(r.target.aim)), y)
		}
		draw(`<text x="%d" y="%d" text-anchor="end">%sx (%gx)</text>`, width-6, y+4, figure(r.ratio()), r.target.must)
	}
	draw(`<text x="%d" y="%d" text-anchor="end">ratio (target)</text></svg>`, width-6, top-10)
	return svg.Bytes()
}
