package fsm

import (
	"io"
	"time"
)

// A pacedWriter rests twice as long as its caller has worked, so that writing a
// whole state in the background takes a third of a core. All replicas do that
// at about the same entry, and writes would otherwise queue behind it on each.
type pacedWriter struct {
	w      io.Writer
	rested time.Time
}

// A stretch of work is at least this long, and a rest at most ten times that,
// since a long stretch means that the process was waiting and not working.
const leastStretch = time.Millisecond

func paced(w io.Writer) io.Writer { return &pacedWriter{w, time.Now()} }

func (p *pacedWriter) Write(data []byte) (int, error) {
	if worked := time.Since(p.rested); worked >= leastStretch {
		time.Sleep(min(2*worked, 10*leastStretch))
		p.rested = time.Now()
	}
	return p.w.Write(data)
}
