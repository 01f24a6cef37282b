package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// These hogs count MiB, and write under scratchDir.
const scratchDir = "/scratch"

// randomBlock is a MiB that is aligned for direct I/O, and that no disk can compress.
func randomBlock() (block []byte, free func()) {
	block = pages(mebibyte)
	_, _ = rand.Read(block)
	return block, func() { _ = syscall.Munmap(block) }
}

// scan reads a file through the page cache. It reads each part twice, so that the kernel takes it for a working set.
func (h *hogs) scan(ctx context.Context, j job) error {
	file, err := os.Open(j.target)
	if err != nil {
		return err
	}
	defer file.Close()
	block, free := randomBlock()
	defer free()
	const part = 16 * mebibyte
	share := j.size / j.threads / part * part
	for at := 0; ctx.Err() == nil; at = (at + part) % share {
		for read := 0; read < 2*part && ctx.Err() == nil; read += mebibyte {
			if _, err := file.ReadAt(block, int64(j.thread*share+at+read%part)); err != nil {
				return err
			}
			h.done.Add(1)
		}
	}
	return nil
}

// writes fills a file through the page cache again and again, as dd in a loop does.
func (h *hogs) writes(ctx context.Context, j job) error {
	file, err := os.Create(fmt.Sprint(scratchDir, "/buffered", j.thread))
	if err != nil {
		return err
	}
	// Removing it drops its dirty pages, which would otherwise be written during the next run.
	defer os.Remove(file.Name())
	defer file.Close()
	block, free := randomBlock()
	defer free()
	for at := 0; err == nil && ctx.Err() == nil; at = (at + mebibyte) % j.size {
		if at == 0 {
			err = file.Truncate(0)
		}
		_, writeErr := file.WriteAt(block, int64(at))
		err = errors.Join(err, writeErr)
		h.done.Add(1)
	}
	return err
}

// direct passes by the page cache. Even threads read the target at random, and odd ones overwrite a file of their own.
func (h *hogs) direct(ctx context.Context, j job) error {
	path, flags, size, move := j.target, os.O_RDONLY, j.size, (*os.File).ReadAt
	if j.thread%2 == 1 {
		path, flags, size, move = fmt.Sprint(scratchDir, "/direct", j.thread), os.O_WRONLY|os.O_CREATE, 32*mebibyte, (*os.File).WriteAt
	}
	file, err := os.OpenFile(path, flags|syscall.O_DIRECT, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	block, free := randomBlock()
	defer free()
	for ; err == nil && ctx.Err() == nil; h.done.Add(1) {
		_, err = move(file, block, int64(mathrand.IntN(size/mebibyte))*mebibyte)
	}
	return err
}

// flood sends one TCP stream as fast as the link takes it.
func (h *hogs) flood(ctx context.Context, j job) error {
	// Like the usual CUBIC, Reno fills a link's queue until packets are lost. Unlike it, every kernel lets a pod choose it.
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno") })
		return errors.Join(controlErr, err)
	}}
	conn, err := dialer.DialContext(ctx, "tcp", j.target)
	if err != nil {
		return err
	}
	// What is unsent at the end is dropped, or it would reach into the next run.
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	block, free := randomBlock()
	defer free()
	for err = conn.(*net.TCPConn).SetLinger(0); err == nil; h.done.Add(1) {
		_, err = conn.Write(block)
	}
	return err
}
