package raftdb

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, which would cost a second write to the disk.
func syncData(file *os.File) error {
	return os.NewSyscallError("fdatasync", syscall.Fdatasync(int(file.Fd())))
}
