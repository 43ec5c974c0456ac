package main

// A record is how Mesos's allocator did on a workload, and how much faster than it a cycle has to be.
type record struct {
	// slower is Mesos's mean cycle over that of earlierCommit, side by side. It is zero if that was not measured.
	slower    float64
	peakMiB   float64
	must, aim float64
}

// mesos is the HierarchicalDRFAllocatorProcess of Apache Mesos, built with -O2, on two cores.
var mesos = map[string]record{
	"fresh":       {15, 269, 10, 25},
	"fresh-large": {35, 1233, 30, 60},
	"roles":       {20, 5844, 15, 30},
	"quota":       {190, 5158, 100, 500},
	"declined":    {peakMiB: 4276},
	"suppressed":  {10.5, 301, 10, 25},
	"steady":      {1470, 306, 200, 2000},
}
