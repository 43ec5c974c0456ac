package main

// wholePackages keep every exported name. Their paths are relative to the module.
var wholePackages = []string{"allocator/resources", "allocator/usage", "allottest", "client"}

// The package allocator keeps its commands, these names, every type that a kept
// name refers to, and the constants of those types. The client's methods bring in the events and the reads.
var allocatorNames = []string{"New", "Error", "EstimatorOff", "EstimatorFixed", "EstimatorSlack", "EstimatorExternal"}

// embeddedLoop has the types of the example in allocator/doc.go. They keep only the members that it uses.
var embeddedLoop = map[string][]string{
	"allocator.State":   {"Apply", "View", "Commit", "Drain"},
	"allocator.View":    {"Plan"},
	"allocator.Plan":    {},
	"allocator.Effects": {"Events"},
}
