package transport

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"

	"github.com/allot/allot/allocator"
	"github.com/allot/allot/api"
	"github.com/allot/allot/fsm"
)

func (x *exchange) audit() error {
	return x.read([]string{"kind", "subject", "by", "limit", "after"}, func(view *fsm.View, values url.Values) error {
		query, limit, err := parseQuery(values, nil)
		if err != nil {
			return err
		}
		after, err := strconv.ParseUint(cmp.Or(query.After, "0"), 10, 64)
		if err != nil {
			return allocator.CodeInvalid.Errorf(`after: want the "next" of the page before`)
		}
		if kind := values.Get("kind"); kind != "" && !slices.Contains(api.ChangeKinds, kind) {
			return allocator.CodeInvalid.Errorf("kind: %.64q is not one of %v", kind, api.ChangeKinds)
		}
		matches := func(filter, value string) bool { return cmp.Or(values.Get(filter), value) == value }
		return writePage(x, view.Index, limit, func(yield func(string, api.Change) bool) {
			for c := range view.Changes(after) {
				if matches("kind", c.Kind) && matches("subject", c.Subject) && matches("by", c.By.Name) && !yield(strconv.FormatUint(c.Number, 10), c) {
					return
				}
			}
		})
	})
}
