package workload

import (
	"time"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/jepsen/internal/history"
)

// start tells windows apart, and is 0 for none.
func start(window *allocator.Window) float64 {
	if window == nil {
		return 0
	}
	return window.StartSeconds
}

// changeWindow gives an agent a new maintenance window, or none.
func (m *master) changeWindow(id string) {
	var window *allocator.Window
	if m.IntN(3) == 0 {
		window = &allocator.Window{StartSeconds: 4e9 + float64(m.recorder.Now().Milliseconds())}
	}
	if m.withOwn(id, func(g *agent) { g.window, g.asked = window, nil }) {
		m.do(history.Op{Key: id}, allocator.SetUnavailability{Agent: id, Unavailability: window})
	}
}

// answerInverse answers an inverse offer, unless its window has been replaced. Once it is calm the
// framework only takes note, since every answer leads to another inverse offer.
func (m *master) answerInverse(inverse allocator.Event) {
	current, calm := false, m.busy.Err() != nil
	m.withOwn(inverse.Agent, func(g *agent) {
		current = start(g.window) == start(inverse.Unavailability)
		if current && calm {
			g.asked = append(g.asked, inverse.Framework)
		}
	})
	if current && !calm {
		m.do(history.Op{Key: inverse.Agent}, allocator.AnswerInverseOffer{
			Framework: inverse.Framework, Agent: inverse.Agent,
			Status: []string{"ACCEPT", "DECLINE"}[m.IntN(2)], RefuseSeconds: m.slowed(time.Second).Seconds(),
		})
	}
}
