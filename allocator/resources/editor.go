package resources

import "github.com/tidwall/btree"

// An Editor is a bag that is changed in place. A change costs what it adds or
// takes, whereas each operation on a [Bag] passes over the whole bag.
type Editor struct {
	base Bag
	// changed overrides base. An empty item stands for one that is gone.
	changed *btree.BTreeG[item]
	grown   int  // how many more items it has than base
	rebased bool // base has been changed
}

// fewItems is the most for which a pass over the bag is cheaper than a tree.
const fewItems = 8

// small reports whether a change is made to the base itself.
func (e *Editor) small() bool { return e.changed == nil && len(e.base.items) <= fewItems }

func (e *Editor) rebase(b Bag) { e.base, e.rebased = b, e.rebased || !b.is(e.base) }

// Edit returns an editor that starts with the bag, which stays as it is.
func (b Bag) Edit() *Editor { return &Editor{base: b} }

func (e *Editor) find(like item) (item, bool) {
	if e.changed != nil {
		if it, found := e.changed.Get(like); found {
			return it, !it.empty()
		}
	}
	rest := e.base.items
	return seek(&rest, like)
}

func (e *Editor) set(it item) {
	if e.changed == nil {
		e.changed = btree.NewBTreeGOptions(func(a, b item) bool { return a.compare(b) < 0 }, btree.Options{NoLocks: true})
	}
	e.changed.Set(it)
}

// Among returns all that the editor has of the resources in a bag, whatever
// their amounts there. Indivisible resources must match in size.
func (e *Editor) Among(c Bag) Bag {
	return c.rewrite(func(like item) item {
		it, _ := e.find(like)
		return it
	})
}

// Add is as [Bag.Add].
func (e *Editor) Add(c Bag) {
	if e.small() {
		e.rebase(e.base.Add(c))
		return
	}
	for _, it := range c.items {
		if had, found := e.find(it); found {
			it = had.plus(it)
		} else {
			e.grown++
		}
		e.set(it)
	}
}

// Sub is as [Bag.Sub].
func (e *Editor) Sub(c Bag) {
	if e.small() {
		e.rebase(e.base.Sub(c))
		return
	}
	for _, it := range c.items {
		if had, found := e.find(it); found {
			if had = had.minus(it); had.empty() {
				e.grown--
			}
			e.set(had)
		}
	}
}

// Replace puts one bag in the place of another that the editor contains.
func (e *Editor) Replace(part, with Bag) {
	e.Sub(part)
	e.Add(with)
}

// Changed reports whether anything has been added or taken.
func (e *Editor) Changed() bool { return e.rebased || e.changed != nil }

// Empty is as [Bag.Empty].
func (e *Editor) Empty() bool { return len(e.base.items)+e.grown == 0 }

// Bag returns what the editor has now.
func (e *Editor) Bag() Bag {
	if e.changed == nil {
		return e.base
	}
	items, rest := make([]item, 0, len(e.base.items)+e.grown), e.base.items
	for it := range e.changed.Scan {
		before := rest
		_, replaced := seek(&rest, it)
		kept := len(before) - len(rest)
		if replaced {
			kept--
		}
		items = append(items, before[:kept]...)
		if !it.empty() {
			items = append(items, it)
		}
	}
	if items = append(items, rest...); len(items) == 0 {
		return Bag{}
	}
	return Bag{items}
}
