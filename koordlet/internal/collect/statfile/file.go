// Package statfile reads the kernel's small statistics files, again and again, without allocating.
package statfile

import (
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// Reader reads files into one buffer, and keeps a bounded number of them open. It is not safe for concurrent use.
type Reader struct {
	buffer          []byte
	descriptorsLeft int
}

// NewReader returns a Reader that keeps at most keepOpen descriptors. Further files are opened for each read.
func NewReader(keepOpen int) *Reader {
	return &Reader{buffer: make([]byte, 4096), descriptorsLeft: keepOpen}
}

// File is a file that a Reader may keep open. The zero File is not open.
type File struct {
	fd   int32
	open bool
}

// Read returns a file's content, which is valid until the next Read. It calls path only if it has to open the file. The
// kernel must produce the whole file in one read, as it does for all but lists such as cgroup.procs.
func (r *Reader) Read(f *File, path func() string) ([]byte, error) {
	if f.open {
		if data, err := r.readAll(int(f.fd)); err == nil {
			return data, nil
		}
		// The cgroup may have been removed and made again.
		r.Close(f)
	}
	name := path()
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	data, err := r.readAll(fd)
	if err == nil && r.descriptorsLeft > 0 {
		r.descriptorsLeft--
		*f = File{fd: int32(fd), open: true}
		return data, nil
	}
	_ = unix.Close(fd)
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: name, Err: err}
	}
	return data, nil
}

func (r *Reader) readAll(fd int) ([]byte, error) {
	for {
		n, err := unix.Pread(fd, r.buffer, 0)
		switch {
		case err == unix.EINTR:
		case err != nil:
			return nil, err
		case n < len(r.buffer):
			return r.buffer[:n], nil
		default:
			r.buffer = make([]byte, 2*len(r.buffer))
		}
	}
}

// ReadFile is os.ReadFile with half the system calls: os.ReadFile registers each cgroup file with Go's network poller,
// and asks for its size.
func ReadFile(name string) ([]byte, error) {
	fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	defer unix.Close(fd)
	for data := make([]byte, 0, 32); ; data = slices.Grow(data, 1) {
		n, err := unix.Read(fd, data[len(data):cap(data)])
		switch {
		case err == unix.EINTR:
		case err != nil:
			return nil, &fs.PathError{Op: "read", Path: name, Err: err}
		case n == 0:
			return data, nil
		default:
			data = data[:len(data)+n]
		}
	}
}

// Close gives a file's descriptor back. The file can be read again.
func (r *Reader) Close(f *File) {
	if f.open {
		_ = unix.Close(int(f.fd))
		r.descriptorsLeft++
		*f = File{}
	}
}
