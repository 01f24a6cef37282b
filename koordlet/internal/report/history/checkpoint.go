package history

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"time"
)

// A checkpoint is the magic line, a header, the raw samples, the series, and a CRC-32 of all that. Numbers are
// little-endian.
const (
	magic              = "headroom history 1\n"
	maxCheckpointBytes = 16 << 20
)

type header struct {
	SavedAt    time.Duration // after History.epoch
	Wall       int64         // the same moment, in Unix nanoseconds
	RawSamples uint32
	Series     uint32
}

type seriesHeader struct {
	Kind    Kind
	Name    uint16 // the length of the name that follows, in bytes
	Buckets uint8
}

// Checkpoint encodes the History.
func (h *History) Checkpoint(now time.Time) []byte {
	// An estimate, with 64 bytes for each series' header and name, and 128 for the file's.
	size := binary.Size(rawSample{})*len(h.raw) + (binary.Size(bucket{})*(bucketsPerWindow+1)+64)*len(h.series)
	data := append(make([]byte, 0, size+128), magic...)
	put := func(value any) { data, _ = binary.Append(data, binary.LittleEndian, value) }
	put(header{now.Sub(h.epoch), now.UnixNano(), uint32(len(h.raw)), uint32(len(h.series))})
	put(h.raw)
	for key, s := range h.series {
		name := key.Name[:min(len(key.Name), math.MaxUint16)]
		put(seriesHeader{key.Kind, uint16(len(name)), uint8(len(*s))})
		put([]byte(name))
		put([]bucket(*s))
	}
	return binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// Load reads a checkpoint file.
func Load(path string, now time.Time) (*History, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxCheckpointBytes))
	if err != nil {
		return nil, err
	}
	h, err := decode(data, now)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return h, nil
}

func decode(data []byte, now time.Time) (*History, error) {
	if !bytes.HasPrefix(data, []byte(magic)) {
		return nil, errors.New("not a history checkpoint of this version")
	}
	end := len(data) - crc32.Size
	if end < len(magic) || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil, errors.New("damaged: its checksum does not match")
	}
	return decodeBody(data[len(magic):end], now)
}

func decodeBody(data []byte, now time.Time) (*History, error) {
	damaged := errors.New("damaged: its lengths do not add up")
	get := func(value any) bool {
		n, err := binary.Decode(data, binary.LittleEndian, value)
		data = data[n:]
		return err == nil
	}
	var head header
	if !get(&head) || int(head.RawSamples) > len(data)/binary.Size(rawSample{}) {
		return nil, damaged
	}
	// Only the wall clock spans a restart. If it has been set back, no time has passed.
	downtime := min(max(now.Sub(time.Unix(0, head.Wall)), 0), 2*MaxWindow)
	h := New(now.Add(-downtime - head.SavedAt))
	if h.raw = make([]rawSample, head.RawSamples); !get(h.raw) {
		return nil, damaged
	}
	for range head.Series {
		var entry seriesHeader
		if !get(&entry) || entry.Buckets > bucketsPerWindow+1 || int(entry.Name) > len(data) {
			return nil, damaged
		}
		name, buckets := make([]byte, entry.Name), make([]bucket, entry.Buckets)
		if !get(name) || !get(buckets) {
			return nil, damaged
		}
		h.series[Key{entry.Kind, string(name)}] = new(series(buckets))
	}
	return h, nil
}
