package simulate

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html"
	"io"

	"github.com/allot/allot/internal/escape"
)

//go:embed report.css
var reportStyle string

// A page is written without html/template, which keeps the linker from dropping any method and so makes every node's binary half as large again.
type page struct{ bytes.Buffer }

// line adds markup, and escapes each value.
func (p *page) line(markup string, values ...string) {
	escaped := make([]any, len(values))
	for i, value := range values {
		escaped[i] = html.EscapeString(escape.Label(value))
	}
	fmt.Fprintf(p, markup+"\n", escaped...)
}

// WriteReport writes a web page that needs no other file. The simulation must have run with [Options.Plots].
func (o *Outcome) WriteReport(w io.Writer, title string) error {
	var p page
	p.line(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>%s · Allot</title>`, title)
	p.WriteString("<style>\n" + reportStyle + "</style>\n")
	p.line(`<h1><bdi>%s</bdi></h1>`, title)
	p.line(`<p>%s Times count from the first request.</p>`, o.Headline())
	p.line(`<div class="legend">`)
	legend := o.legend()
	for _, entry := range legend {
		p.line(`<span><i class="%s"></i><bdi>%s</bdi></span>`, entry.Class, entry.Name)
	}
	p.line(`</div>`)
	for _, plot := range o.plots(legend) {
		p.plot(plot)
	}
	for _, table := range o.Tables() {
		p.table(table)
	}
	p.line(`</html>`)
	_, err := p.WriteTo(w)
	return err
}

func (p *page) plot(plot plot) {
	p.line(`<section><header><h2>%s</h2><p>%s</p></header>`, plot.Title, plot.Note)
	p.line(`<svg viewBox="-60 -10 1085 194" role="img" aria-label="%s, over time">`, plot.Title)
	for _, y := range plot.Y {
		p.line(`<line x2="1000" y1="%[1]s" y2="%[1]s"/><text x="-8" y="%[1]s" dy="4" text-anchor="end">%[2]s</text>`, fmt.Sprint(y.Position), y.Label)
	}
	for _, x := range plot.X {
		p.line(`<line x1="%[1]s" x2="%[1]s" y2="164"/><text x="%[1]s" y="179" text-anchor="middle">%[2]s</text>`, fmt.Sprint(x.Position), x.Label)
	}
	for _, shape := range plot.Shapes {
		p.line(`<path class="%s" d="%s"><title>%s</title></path>`, shape.Class, shape.Path, shape.Name)
	}
	p.line(`</svg></section>`)
}

func (p *page) table(table Table) {
	p.line(`<section><h2>%s</h2><table><tr>`, table.Title)
	for _, name := range table.Header {
		p.line(`<th scope="col">%s</th>`, name)
	}
	for _, row := range table.Rows {
		p.line(`</tr><tr>`)
		for _, cell := range row {
			p.line(`<td><bdi>%s</bdi></td>`, cmp.Or(cell, "–"))
		}
	}
	p.line(`</tr></table></section>`)
}
