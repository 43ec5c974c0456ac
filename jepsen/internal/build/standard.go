package build

import "runtime"

const syscalls = "std/syscall/zsyscall_linux_" + runtime.GOARCH + ".go"

// standardHooks reach into the standard library, so they see the syncs that really
// happen, every reading of the clock and every dial, whichever library makes them.
var standardHooks = []edit{
	before(syscalls, "func Fsync(", "var OnSync func(int) error; var OnWrite func(int, []byte, int64) error"),
	after(syscalls, "func Fsync(fd int) (err error) {", "if OnSync != nil { return OnSync(fd) }"),
	after(syscalls, "func Fdatasync(fd int) (err error) {", "if OnSync != nil { return OnSync(fd) }"),
	after(syscalls, "func pwrite(fd int, p []byte, offset int64) (n int, err error) {", "if err := OnWrite(fd, p, offset); err != nil { return 0, err }"),
	{"std/time/time.go", "func Now() Time {\n\tsec, nsec, mono := runtimeNow()", "var Skew = func() int64 { return 0 }; func Now() Time {\n\tsec, nsec, mono := runtimeNow(); sec += Skew()"},
	{"std/net/dial.go", dial, "var OnDial func(context.Context, string) (Conn, error); " + dial + " if OnDial != nil { return OnDial(ctx, address) };"},

	{"cmd/allot/main.go", "package main\n", "package main; import clock \"time\"\n"},
	after("cmd/allot/main.go", "func main() {", "syscall.OnSync, syscall.OnWrite, clock.Skew = chaos.Sync, chaos.Write, chaos.Skew; chaos.Start()"),
	{simulatorMain, "package main\n", `package main; import (clock "time"; dialer "net"; kernel "syscall"; scheduler "runtime")` + "\n"},
	after(simulatorMain, "func main() {", "kernel.OnSync, kernel.OnWrite, clock.Skew, dialer.OnDial = chaos.Sync, chaos.Write, chaos.Skew, simulation.Dial; "+
		"simulation.Runtime = simulation.Scheduler{Seed: scheduler.Seed, Process: scheduler.Process, Enter: scheduler.Enter}"),
}

const (
	dial          = "func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {"
	simulatorMain = "jepsen/internal/simulator/main.go"
)

// seededRuntime makes a run within testing/synctest depend on a seed alone, given one processor and no garbage
// collection while goroutines can run. It also gives each goroutine a process, which those that it starts inherit.
var seededRuntime = []edit{
	{"std/runtime/runtime2.go", "\tbubble  *synctestBubble\n", "\tbubble *synctestBubble; process int; random uint64\n"},
	{"std/runtime/rand.go", "// mrandinit initializes", `
var runSeed uint64 // zero outside a simulation
func Seed(s uint64) { runSeed = s }
func Process() int { return getg().process }
func Enter(process int) { getg().process = process }
func scramble(x uint64) uint64 { x = (x ^ x>>30) * 0xbf58476d1ce4e5b9; x = (x ^ x>>27) * 0x94d049bb133111eb; return x ^ x>>31 }
func drawFor(gp *g) uint64 {
	if gp == gp.m.g0 { return scramble(runSeed ^ uint64(gp.bubble.now)) }
	gp.random += 0x9e3779b97f4a7c15
	return scramble(gp.random)
}
func Draw() uint64 { if gp := getg(); gp.bubble != nil { return drawFor(gp) }; return rand() }
func drawCheaply() uint32 { if gp := getg(); gp.bubble != nil { return uint32(drawFor(gp)) }; return cheaprand() }
// mrandinit initializes`},
	{"std/runtime/proc.go", "newg.bubble = callergp.bubble\n", "newg.bubble, newg.process, newg.random = callergp.bubble, callergp.process, runSeed; " +
		"if callergp.bubble != nil && callergp != callergp.bubble.root { newg.random = drawFor(callergp) }\n"},

	// Each goroutine has its own random numbers. Maps get one for each process, since how many are made depends on what is cached.
	after("std/runtime/rand.go", "func rand() uint64 {", "if gp := getg(); gp.bubble != nil { return (runSeed + uint64(gp.process)) * 0x9e3779b97f4a7c15 | 1 }"),
	{"std/runtime/select.go", "cheaprandn(uint32(norder + 1))", "drawCheaply() % uint32(norder+1)"},
	{"std/runtime/time.go", "t.rand = cheaprand()", "_ = t"}, // How often this runs depends on all other timers.
	after("std/runtime/time.go", "func (t *timer) init(f func(arg any, seq uintptr, delay int64), arg any) {", "if getg().bubble != nil { t.rand = drawCheaply() }"),
	{"std/math/rand/rand.go", "runtime_rand runtime.rand\n", "runtime_rand runtime.Draw\n"},
	{"std/math/rand/v2/rand.go", "runtime_rand runtime.rand\n", "runtime_rand runtime.Draw\n"},
	{"std/os/tempfile.go", "runtime_rand runtime.rand\n", "runtime_rand runtime.Draw\n"},
	{"std/runtime/alg.go", "key[i] = bootstrapRand()", "key[i] = scramble(uint64(i + 1))"},
	{"std/runtime/alg.go", "hashkey[i] = uintptr(bootstrapRand())", "hashkey[i] = uintptr(scramble(uint64(i + 1)))"},

	// A goroutine runs until it blocks, and nothing outside the bubble changes whose turn it is.
	after("std/runtime/proc.go", "func retake(now int64) uint32 {", "if runSeed != 0 { return 0 }"),
	{"std/runtime/proc.go", "if pp.schedtick%61 == 0 &&", "if runSeed == 0 && pp.schedtick%61 == 0 &&"},
	after("std/runtime/sema.go", "func internal_sync_nanotime() int64 {", "if b := getg().bubble; b != nil { return b.now }"),

	// Time goes on while a goroutine waits for a lock, whose holder may be asleep. It is monotonic, so that the wall clock can jump.
	{"std/runtime/runtime2.go", "\twaitReasonSelectNoCases:         true,", "waitReasonSelectNoCases: true, waitReasonSyncMutexLock: true, waitReasonSyncRWMutexLock: true, waitReasonSyncRWMutexRLock: true,"},
	{"std/runtime/time.go", "return sec, nsec, 0\n", "return sec, nsec, bubble.now\n"},

	// A context cancels its children in the order in which they came, and not in that of their addresses.
	{"std/context/context.go", "\t\"sync\"\n", "\t\"maps\"; \"slices\"; \"sync\"\n"},
	{"std/context/context.go", "children map[canceler]struct{}", "born int; children map[canceler]int"},
	{"std/context/context.go", "make(map[canceler]struct{})", "make(map[canceler]int)"},
	{"std/context/context.go", "p.children[child] = struct{}{}", "p.born++; p.children[child] = p.born"},
	{"std/context/context.go", "for child := range c.children {", "var children []canceler; if len(c.children) > 0 { children = slices.SortedFunc(maps.Keys(c.children), " +
		"func(a, b canceler) int { return c.children[a] - c.children[b] }) }; for _, child := range children {"},
}
