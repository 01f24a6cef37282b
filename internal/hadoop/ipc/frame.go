// Package ipc is a client of Hadoop's RPC protocol, version 9.
//
// After a preamble, everything is a frame: a 4-byte length, then messages that each start with their own as a varint.
package ipc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// MaxFrameBytes is room for the reports of some 100,000 nodes.
const MaxFrameBytes = 64 << 20

// The preambles: "hrpc", the version, the service class, and whether SASL follows.
const (
	PreambleSimple = "hrpc\x09\x00\x00"
	PreambleSASL   = "hrpc\x09\x00\xdf"
)

// The call IDs of frames that are not calls.
const (
	ContextID = -3
	SASLID    = -33
)

// ErrMalformed marks bytes that are not the protocol.
var ErrMalformed = errors.New("malformed reply")

// EncodeFrame returns the frame of some messages.
func EncodeFrame(messages ...proto.Message) ([]byte, error) {
	frame := make([]byte, 4)
	for _, message := range messages {
		encoded, err := proto.Marshal(message)
		if err != nil {
			return nil, err
		}
		frame = protowire.AppendBytes(frame, encoded)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame, nil
}

// Frame is the messages of a frame that have not been taken yet.
type Frame []byte

// ReadFrame takes memory only as bytes arrive, whatever length is announced.
func ReadFrame(r io.Reader) (Frame, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(prefix[:]))
	if length > MaxFrameBytes {
		return nil, fmt.Errorf("%w: it starts with %q, a length over %d MiB; is this Hadoop's RPC port?", ErrMalformed,
			prefix, MaxFrameBytes>>20)
	}
	frame, err := io.ReadAll(io.LimitReader(r, length))
	if err == nil && int64(len(frame)) < length {
		err = io.ErrUnexpectedEOF
	}
	return frame, err
}

// Take decodes the next message.
func (f *Frame) Take(into proto.Message) error {
	encoded, n := protowire.ConsumeBytes(*f)
	err := protowire.ParseError(n)
	if err == nil {
		*f, err = (*f)[n:], proto.Unmarshal(encoded, into)
	}
	if err != nil {
		return fmt.Errorf("%w: %s: %w", ErrMalformed, proto.MessageName(into).Name(), err)
	}
	return nil
}
