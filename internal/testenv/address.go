package testenv

import (
	"net"
	"net/netip"
)

// FreeAddress returns a loopback address on which nothing listens just now, for a program that cannot be handed a listener.
func FreeAddress() (netip.AddrPort, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	return listener.Addr().(*net.TCPAddr).AddrPort(), listener.Close()
}
