package runqueue

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// This file finds members of the kernel's structs in its BTF (https://docs.kernel.org/bpf/btf.html). It reads the file
// as a stream, because cilium/ebpf's reader holds all of it in memory: see BenchmarkReadLayout.

const (
	btfMagic       = 0xeb9f
	btfStruct      = 4
	btfUnion       = 5
	btfRecordBytes = 12 // of a type, and of each member of a struct or union
	btfBufferBytes = 32 << 10
	// maxNesting is how deep anonymous structs and unions are searched.
	maxNesting = 3
	// maxOffset is beyond the size of any struct that the programs read.
	maxOffset = 1 << 20
)

// layout is where this kernel keeps what the programs read, in bytes from the start of each struct.
type layout struct {
	// In task_struct.
	taskState, taskPID, taskCPU, taskAllowedCPUs, taskGroup int32
	// In task_group, which is a cgroup of the cpu controller.
	groupCSS, groupParent, groupBandwidth int32
	// In cgroup_subsys_state.
	cssID, cssSerial, cssCgroup int32
	// In cfs_bandwidth, cgroup and kernfs_node.
	throttledTime, cgroupNode, nodeID int32
}

type wantedMember struct {
	structName, name string
	offset           *int32
}

func (l *layout) members() []wantedMember {
	return []wantedMember{
		{"task_struct", "__state", &l.taskState},
		{"task_struct", "pid", &l.taskPID},
		{"task_struct", "wake_cpu", &l.taskCPU},
		{"task_struct", "cpus_mask", &l.taskAllowedCPUs},
		{"task_struct", "sched_task_group", &l.taskGroup},
		{"task_group", "css", &l.groupCSS},
		{"task_group", "parent", &l.groupParent},
		{"task_group", "cfs_bandwidth", &l.groupBandwidth},
		{"cgroup_subsys_state", "id", &l.cssID},
		{"cgroup_subsys_state", "serial_nr", &l.cssSerial},
		{"cgroup_subsys_state", "cgroup", &l.cssCgroup},
		{"cfs_bandwidth", "throttled_time", &l.throttledTime},
		{"cgroup", "kn", &l.cgroupNode},
		{"kernfs_node", "id", &l.nodeID},
	}
}

type btfHeader struct {
	Magic                        uint16
	Version, Flags               uint8
	Length                       uint32
	TypesOffset, TypesLength     uint32
	StringsOffset, StringsLength uint32
}

// btfMember is a member that is wanted, or an anonymous one.
type btfMember struct {
	name      string
	typeID    uint32
	bitOffset uint32
}

// btfStructs has the structs that are wanted, and the anonymous structs and unions that could be inside them.
type btfStructs struct {
	named     map[string][]btfMember
	anonymous map[uint32][]btfMember
}

func readLayout(file io.ReaderAt) (*layout, error) {
	var header btfHeader
	err := binary.Read(io.NewSectionReader(file, 0, int64(binary.Size(header))), binary.NativeEndian, &header)
	if err != nil || header.Magic != btfMagic {
		return nil, errors.New("it has no BTF header")
	}
	section := func(offset, length uint32) *bufio.Reader {
		return bufio.NewReaderSize(io.NewSectionReader(file, int64(header.Length)+int64(offset), int64(length)), btfBufferBytes)
	}
	l := &layout{}
	names, err := readNames(section(header.StringsOffset, header.StringsLength), l.members())
	if err != nil {
		return nil, fmt.Errorf("reading names: %w", err)
	}
	structs, err := readStructs(section(header.TypesOffset, header.TypesLength), names)
	if err != nil {
		return nil, fmt.Errorf("reading types: %w", err)
	}
	for _, member := range l.members() {
		bits, found := structs.find(structs.named[member.structName], member.name, maxNesting)
		if !found || bits%8 != 0 || bits/8 > maxOffset {
			return nil, fmt.Errorf("struct %s has no member %s", member.structName, member.name)
		}
		*member.offset = int32(bits / 8)
	}
	return l, nil
}

// readNames returns the wanted names, by their offsets in the string section.
func readNames(section *bufio.Reader, members []wantedMember) (map[uint32]string, error) {
	wanted := map[string]bool{}
	for _, member := range members {
		wanted[member.structName] = true
		wanted[member.name] = true
	}
	names := map[uint32]string{}
	for offset := uint32(0); ; {
		text, err := section.ReadSlice(0)
		if errors.Is(err, io.EOF) {
			return names, nil
		}
		if err != nil {
			return nil, err
		}
		if name := text[:len(text)-1]; wanted[string(name)] {
			names[offset] = string(name)
		}
		offset += uint32(len(text))
	}
}

func readStructs(section *bufio.Reader, names map[uint32]string) (btfStructs, error) {
	structs := btfStructs{named: map[string][]btfMember{}, anonymous: map[uint32][]btfMember{}}
	for id := uint32(1); ; id++ {
		if _, err := section.Peek(1); errors.Is(err, io.EOF) {
			return structs, nil
		}
		record, err := readRecord(section)
		if err != nil {
			return structs, err
		}
		nameOffset, kind, count := record[0], record[1]>>24&0x7f, int(record[1]&0xffffff)
		if (kind != btfStruct && kind != btfUnion) || (nameOffset != 0 && names[nameOffset] == "") {
			if err := skipDetails(section, kind, count); err != nil {
				return structs, err
			}
			continue
		}
		members, err := readMembers(section, count, names)
		if err != nil {
			return structs, err
		}
		// Where two structs have one name, the members of the first are found first.
		if name := names[nameOffset]; name != "" {
			structs.named[name] = append(structs.named[name], members...)
		} else if len(members) > 0 {
			structs.anonymous[id] = members
		}
	}
}

func readMembers(section *bufio.Reader, count int, names map[uint32]string) (members []btfMember, err error) {
	for range count {
		record, err := readRecord(section)
		if err != nil {
			return nil, err
		}
		if name := names[record[0]]; name != "" || record[0] == 0 {
			// The top byte of the offset is the width of a bit field.
			members = append(members, btfMember{name: name, typeID: record[1], bitOffset: record[2] & 0xffffff})
		}
	}
	return members, nil
}

func readRecord(section *bufio.Reader) (words [3]uint32, err error) {
	data, err := section.Peek(btfRecordBytes)
	if err != nil {
		return words, err
	}
	for i := range words {
		words[i] = binary.NativeEndian.Uint32(data[4*i:])
	}
	_, err = section.Discard(btfRecordBytes)
	return words, err
}

// skipDetails passes over what follows a type's record.
func skipDetails(section *bufio.Reader, kind uint32, count int) error {
	var size int
	switch kind {
	case 2, 7, 8, 9, 10, 11, 12, 16, 18: // pointer, forward, typedef, volatile, const, restrict, function, float, type tag
	case 1, 14, 17: // integer, variable, declaration tag
		size = 4
	case 3: // array
		size = 12
	case 6, 13: // enum, function prototype
		size = 8 * count
	case btfStruct, btfUnion, 15, 19: // those, data section, 64-bit enum
		size = 12 * count
	default:
		return fmt.Errorf("kind %d is unknown", kind)
	}
	_, err := section.Discard(size)
	return err
}

// find returns a member's offset in bits.
func (s btfStructs) find(members []btfMember, name string, nesting int) (bits uint32, found bool) {
	if i := slices.IndexFunc(members, func(m btfMember) bool { return m.name == name }); i >= 0 {
		return members[i].bitOffset, true
	}
	for _, member := range members {
		if member.name != "" || nesting == 0 {
			continue
		}
		if inner, found := s.find(s.anonymous[member.typeID], name, nesting-1); found {
			return member.bitOffset + inner, true
		}
	}
	return 0, false
}
