// Package stored is the shape in which logs and snapshots hold the allocator's
// commands, results and records. It is apart from the types that users name and
// from those that the ledger works with, so that changing either changes no stored byte.
//
// A field that has been released keeps its name, its type and its place. A later
// format may add one, at the end of its struct. That field must be left out while it is zero, and stay zero
// until its format is in force, because a reader refuses a field that it does not know.
//
// Nil and empty lists are stored differently, and conversions must keep them apart.
package stored
