//go:build !linux

package raftdb

import "os"

func syncData(file *os.File) error { return file.Sync() }
