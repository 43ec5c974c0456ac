package testbed

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"regexp"
	"time"
)

// passes waits for as long as the rules say, and reports whether the connection may go on.
func (n *Network) passes(from, to string, data []byte, ended bool) bool {
	fate := n.Fate(from, to, data, ended)
	time.Sleep(fate.Delay)
	for _, lifted := range fate.Holds {
		select {
		case <-lifted:
		case <-n.ctx.Done():
		}
	}
	return !fate.Cut
}

// A caller says who has dialled, and returns the bytes that it read to find out.
type caller func(io.Reader) (name string, read []byte, err error)

func client(io.Reader) (string, []byte, error) { return Clients, nil, nil }

var nodeName = regexp.MustCompile(`"node":"([^/"]*)`)

// peer reads a node's greeting: seven bytes, a 16-bit length, and JSON.
func peer(conn io.Reader) (name string, read []byte, err error) {
	read = make([]byte, 9)
	if _, err = io.ReadFull(conn, read); err == nil {
		read = append(read, make([]byte, binary.BigEndian.Uint16(read[7:]))...)
		_, err = io.ReadFull(conn, read[9:])
	}
	if match := nodeName.FindSubmatch(read); match != nil {
		name = string(match[1])
	}
	return name, read, err
}

// proxy returns an address that leads to one of a node's.
func (n *Network) proxy(node, target string, identify caller) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go n.connect(conn, node, target, identify)
		}
	}()
	return listener.Addr().String(), nil
}

func (n *Network) connect(near net.Conn, node, target string, identify caller) {
	ctx, hangUp := context.WithCancel(n.ctx)
	defer hangUp()
	context.AfterFunc(ctx, func() { _ = near.Close() })
	from, read, err := identify(near)
	// Across a partition, a caller does not even learn that the port is closed.
	if err != nil || !n.passes(from, node, read, false) {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = far.Close() })
	go func() {
		defer hangUp()
		n.carry(node, from, far, near)
	}()
	n.carry(from, node, io.MultiReader(bytes.NewReader(read), near), far)
}

// carry holds the end of a connection back as it does its bytes.
func (n *Network) carry(from, to string, source io.Reader, sink io.Writer) {
	for buffer := make([]byte, 16<<10); ; {
		size, err := source.Read(buffer)
		if !n.passes(from, to, buffer[:size], err != nil) || err != nil {
			return
		}
		if _, err := sink.Write(buffer[:size]); err != nil {
			return
		}
	}
}
