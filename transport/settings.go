package transport

import (
	"net/url"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/fsm"
)

func (x *exchange) settings() error {
	return x.read(nil, func(view *fsm.View, _ url.Values) error {
		return x.ok(struct {
			Index    uint64              `json:"index"`
			Settings allocator.Configure `json:"settings"`
		}{view.Index, view.Allocator.Settings()})
	})
}
