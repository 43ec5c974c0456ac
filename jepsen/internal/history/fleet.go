package history

import "strings"

// A Fleet is what the agents of the masters with epochs did, and what was promised on them.
type Fleet struct {
	// Failures are the operations that agents failed.
	Failures []Failure
	// Guarantees are by role. They were set before any agent had these resources, and no task or reservation takes them.
	Guarantees map[string]Amounts
}

// A Failure is an operation that an agent failed.
type Failure struct {
	Agent string
	// Resources are those that the operation names.
	Resources Amounts
}

// These take a [Resource] apart. In full it is "name/provider=disk+volume@role#label".

// Name is the bare name.
func (r Resource) Name() Resource { return Resource(upToMark(string(r))) }

// Provider is empty for an agent's own resources.
func (r Resource) Provider() string { return r.after("/") }

// Disk is the ID of a disk that a provider has made, if it is one.
func (r Resource) Disk() string { return r.after("=") }

// Volume is the ID of a persistent volume, if it is one.
func (r Resource) Volume() string { return r.after("+") }

// Label is that of the reservation, if there is one.
func (r Resource) Label() string { return r.after("#") }

func (r Resource) after(mark string) string {
	_, rest, _ := strings.Cut(string(r), mark)
	return upToMark(rest)
}

func upToMark(text string) string {
	if i := strings.IndexAny(text, "!/=+@#"); i >= 0 {
		return text[:i]
	}
	return text
}
