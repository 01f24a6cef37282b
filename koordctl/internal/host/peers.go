package host

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"
)

// diagRequest is the kernel's unix_diag_req: see sock_diag(7).
type diagRequest struct {
	Family, Protocol    uint8
	_                   uint16
	States, Inode, Show uint32
	Cookie              [2]uint32
}

// diagHeaderSize is that of unix_diag_msg, which attributes follow.
const diagHeaderSize = 16

// socketPeers maps each client's socket, named as in /proc/PID/fd, to the path that it connected to.
//
// netlink.UnixSocketDiagInfo would do this, but up to v1.3.1 it takes a socket's type for its
// family, and silently stops at the first datagram socket. Every systemd host has some.
func socketPeers() (map[string]string, error) {
	query, err := binary.Append(nil, binary.NativeEndian, diagRequest{
		Family: unix.AF_UNIX,
		States: ^uint32(0),
		Show:   1<<netlink.UNIX_DIAG_NAME | 1<<netlink.UNIX_DIAG_PEER,
	})
	if err != nil {
		return nil, err
	}
	request := nl.NewNetlinkRequest(nl.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP)
	request.AddRawData(query)
	sockets, err := request.Execute(unix.NETLINK_SOCK_DIAG, nl.SOCK_DIAG_BY_FAMILY)
	if err != nil && !errors.Is(err, nl.ErrDumpInterrupted) {
		return nil, err
	}
	if len(sockets) == 0 {
		return nil, errors.New("the kernel lists none")
	}
	peers := map[string]string{}
	for _, socket := range sockets {
		attributes, err := nl.ParseRouteAttrAsMap(socket[diagHeaderSize:])
		if err != nil {
			return nil, err
		}
		if peer := attributes[netlink.UNIX_DIAG_PEER].Value; len(peer) == 4 {
			peers[fmt.Sprintf("socket:[%d]",
				binary.NativeEndian.Uint32(peer))] = unix.ByteSliceToString(attributes[netlink.UNIX_DIAG_NAME].Value)
		}
	}
	return peers, nil
}
