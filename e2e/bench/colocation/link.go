package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

const (
	nearIP, farIP = "10.97.0.1", "10.97.0.2"
	// sinkAddress discards what it is sent.
	sinkAddress = farIP + ":9"
	// queueMilliseconds is how much the link holds before it drops packets.
	queueMilliseconds = 10
)

// link joins the node to the client's pod, as if that were another machine. Both ends are in the lab's namespaces.
//
// The koordlet asks the link of the default route for its speed. A veth always answers 10 Gbit/s, but a macvlan answers
// for the device under it, and a tap can be given any speed. So the ends are two macvlans on a tap, which itself carries nothing.
type link struct {
	tap  *netlink.Tuntap
	sink net.Listener
}

func (b *bench) connect(client *corev1.Pod) *link {
	pids, err := b.ContainerCgroup(client, "main").Read("cgroup.procs")
	b.must(err)
	pid, _, _ := strings.Cut(pids, "\n")
	namespace, err := os.Open("/proc/" + pid + "/ns/net")
	b.must(err)
	defer namespace.Close()

	l := &link{tap: &netlink.Tuntap{LinkAttrs: named("wire"), Mode: netlink.TUNTAP_MODE_TAP, Queues: 1, NonPersist: true}}
	limit := rateLimit(b.linkMegabits)
	b.must(b.Inside(func() error {
		if err := l.makeNearEnd(b.linkMegabits, limit); err != nil {
			return fmt.Errorf("make the node's link: %w", err)
		}
		far := l.macvlan("far")
		far.Namespace = netlink.NsFd(namespace.Fd())
		if err := netlink.LinkAdd(far); err != nil {
			return fmt.Errorf("make the client's link: %w", err)
		}
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return l.setUpFarEnd(b.ctx)
	}))
	go l.discard()
	return l
}

func named(name string) netlink.LinkAttrs {
	attributes := netlink.NewLinkAttrs()
	attributes.Name = name
	return attributes
}

func (l *link) macvlan(name string) *netlink.Macvlan {
	attributes := named(name)
	attributes.ParentIndex = l.tap.Index
	return &netlink.Macvlan{LinkAttrs: attributes, Mode: netlink.MACVLAN_MODE_BRIDGE}
}

func subnet(ip string, bits int) *net.IPNet {
	return &net.IPNet{IP: net.ParseIP(ip), Mask: net.CIDRMask(bits, 32)}
}

// rateLimit must be called outside the lab, where netlink can read /proc/net.
func rateLimit(megabits int) *netlink.Tbf {
	bytes := uint64(megabits) * 1e6 / 8
	// A burst under the size of a segmented packet would have the kernel split each, at a cost that a real link does not have.
	const burst = 72 << 10
	return &netlink.Tbf{
		QdiscAttrs: netlink.QdiscAttrs{Handle: netlink.MakeHandle(1, 0), Parent: netlink.HANDLE_ROOT},
		Rate:       bytes, Buffer: netlink.Xmittime(bytes, burst), Limit: uint32(max(bytes*queueMilliseconds/1000, 2*burst)),
	}
}

func (l *link) makeNearEnd(megabits int, limit *netlink.Tbf) error {
	if err := netlink.LinkAdd(l.tap); err != nil {
		return err
	}
	near := l.macvlan("uplink")
	if err := errors.Join(setSpeed(l.tap.Name, megabits), netlink.LinkSetUp(l.tap), netlink.LinkAdd(near)); err != nil {
		return err
	}
	limit.LinkIndex = near.Index
	return errors.Join(
		netlink.AddrAdd(near, &netlink.Addr{IPNet: subnet(nearIP, 24)}),
		netlink.LinkSetUp(near),
		netlink.QdiscAdd(limit),
		netlink.RouteReplace(&netlink.Route{LinkIndex: near.Index, Dst: subnet("0.0.0.0", 0), Scope: netlink.SCOPE_LINK}))
}

// setUpFarEnd runs in the client's namespace. It reaches other pods across the link, and only the node through its veth.
func (l *link) setUpFarEnd(ctx context.Context) error {
	far, err := netlink.LinkByName("far")
	if err != nil {
		return err
	}
	veth, err := netlink.LinkByName("eth0")
	if err != nil {
		return err
	}
	err = errors.Join(
		netlink.AddrAdd(far, &netlink.Addr{IPNet: subnet(farIP, 24)}),
		netlink.LinkSetUp(far),
		netlink.RouteAdd(&netlink.Route{LinkIndex: veth.Attrs().Index, Dst: subnet("10.98.0.1", 32), Scope: netlink.SCOPE_LINK}),
		netlink.RouteReplace(&netlink.Route{LinkIndex: far.Attrs().Index, Dst: subnet("10.98.0.0", 22), Gw: net.ParseIP(nearIP)}))
	if err != nil {
		return fmt.Errorf("set up the client's link: %w", err)
	}
	// The sink stands for another machine, so it should wake seldom.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, 256<<10) })
		return errors.Join(controlErr, err)
	}}
	l.sink, err = config.Listen(ctx, "tcp4", sinkAddress)
	return err
}

func (l *link) discard() {
	for {
		conn, err := l.sink.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for buffer := make([]byte, 1<<20); ; {
				if _, err := io.ReadFull(conn, buffer); err != nil {
					return
				}
			}
		}()
	}
}

// close removes the tap, and the macvlans with it.
func (l *link) close() {
	_ = l.sink.Close()
	for _, queue := range l.tap.Fds {
		_ = queue.Close()
	}
}

// setSpeed is `ethtool --change NAME speed MEGABITS duplex full`.
func setSpeed(name string, megabits int) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// These are struct ethtool_cmd and struct ifreq.
	command := struct {
		command   uint32
		_         [8]byte
		speed     uint16
		duplex    uint8
		_         [13]byte
		speedHigh uint16
		_         [14]byte
	}{command: unix.ETHTOOL_SSET, speed: uint16(megabits), duplex: 1, speedHigh: uint16(megabits >> 16)}
	request := struct {
		name [unix.IFNAMSIZ]byte
		data unsafe.Pointer
		_    [16]byte
	}{data: unsafe.Pointer(&command)}
	copy(request.name[:], name)
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request)))
	runtime.KeepAlive(&command)
	if errno != 0 {
		return fmt.Errorf("set the speed of %s: %w", name, errno)
	}
	return nil
}
