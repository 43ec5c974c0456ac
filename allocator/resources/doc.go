// Package resources is Mesos's resource model: what a resource is, how bags of
// them add, subtract and contain one another, and what operations do to them.
//
// A [Bag] comes from Mesos's text form, from its JSON form, or from [New]:
//
//	total := resources.MustParse("cpus:8;mem:4096;ports:[31000-32000]")
//	task := resources.MustParse("cpus:0.5;mem:128")
//	if total.Contains(task) {
//		rest := total.Sub(task)
//	}
//
// Bags, [Quantities] and [Limits] are immutable, and their zero values are
// empty. They share memory with the values that they are made from and with
// those that they hand out, so treat those as read-only too.
package resources
