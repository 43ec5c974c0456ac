package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"
)

// DiskVariable names, in the environment, the directory of a server process's [Disk].
const DiskVariable = "ALLOT_CHAOS_DISK"

// Start makes this process a server, and returns once the first orders are in force. The server takes
// [Orders] on standard input, and names each fault on standard output. It dies when its input ends.
func Start() {
	s := &Server{Host: process{NewDisk(os.Getenv(DiskVariable))}}
	Current = func() *Server { return s }
	input := json.NewDecoder(os.Stdin)
	obey := func() {
		var orders Orders
		if input.Decode(&orders) != nil {
			s.Host.Die()
		}
		s.Obey(orders)
	}
	obey()
	go func() {
		for {
			obey()
		}
	}()
}

type process struct{ disk *Disk }

func (process) Note(what string) { fmt.Println(what) }

func (process) Die() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL) // A process may always signal itself.
	select {}
}

func (p process) Write(fd int, data []byte, offset int64) error {
	return p.disk.Dirty(PathOf(fd), offset, int64(len(data)))
}

func (p process) Sync(fd int) error { return p.disk.Sync(PathOf(fd)) }

// PathOf returns a path that leads to an open file.
func PathOf(fd int) string { return fmt.Sprint("/proc/self/fd/", fd) }
