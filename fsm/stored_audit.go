package fsm

import "github.com/allot/allot/api"

// These shapes are from format 2. The rules of stored.go hold for them too.

type storedActor struct {
	Name string `msgpack:"name"`
	Role string `msgpack:"role"`
}

type storedChange struct {
	Number        uint64      `msgpack:"number"`
	Wall          int64       `msgpack:"wall"`
	By            storedActor `msgpack:"by"`
	MasterSession bool        `msgpack:"master_session"`
	Kind          string      `msgpack:"kind"`
	Subject       string      `msgpack:"subject"`
	From          string      `msgpack:"from"`
	To            string      `msgpack:"to"`
}

// storeChange keeps nil as nil, and so does value.
func storeChange(c *api.Change) *storedChange {
	if c == nil {
		return nil
	}
	s := &storedChange{c.Number, 0, storedActor(c.By), c.MasterSession, c.Kind, c.Subject, c.From, c.To}
	if !c.Time.IsZero() {
		s.Wall = c.Time.UnixMilli()
	}
	return s
}

func (s *storedChange) value() *api.Change {
	if s == nil {
		return nil
	}
	return &api.Change{
		Number: s.Number, Time: wallTime(s.Wall), By: api.Actor(s.By), MasterSession: s.MasterSession, Kind: s.Kind, Subject: s.Subject, From: s.From, To: s.To,
	}
}

func storeChangeWithoutWording(c *api.Change) *storedChange {
	s := storeChange(c)
	s.From, s.To = "", ""
	return s
}
