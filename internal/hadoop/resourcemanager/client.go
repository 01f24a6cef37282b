// Package resourcemanager reads and sets the sizes of a YARN cluster's nodes, through whichever ResourceManager is active.
package resourcemanager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
	"headroom.dev/headroom/internal/hadoop/ipc"
	"headroom.dev/headroom/internal/hadoop/kerberos"
)

// The protocols of a Server's two addresses.
const (
	ClientProtocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	AdminProtocol  = "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB"
)

// maxMebibytes is above any machine, and keeps bytes from overflowing.
const maxMebibytes = 1 << 36

// Size is an amount in YARN's units. Its "MB" are mebibytes.
type Size struct {
	VCores    int32
	Mebibytes int64
}

// Max returns the larger of each figure.
func (s Size) Max(other Size) Size {
	return Size{VCores: max(s.VCores, other.VCores), Mebibytes: max(s.Mebibytes, other.Mebibytes)}
}

// NodeID names a NodeManager.
type NodeID struct {
	Host string
	Port int32
}

func (id NodeID) String() string { return net.JoinHostPort(id.Host, strconv.Itoa(int(id.Port))) }

// Node is a NodeManager as the ResourceManager sees it.
type Node struct {
	ID         NodeID
	Size, Used Size
	// Running is false for one that is unhealthy or being decommissioned, and takes no new tasks.
	Running bool
	// otherKinds are its GPUs and the like, which an update would set to zero unless it repeats them.
	otherKinds []*pb.Resource_Kind
}

// Options are the same for every cluster.
type Options struct {
	// User is who we are to a cluster without Kerberos.
	User        string
	Credentials kerberos.Credentials
	// Timeout is the time that one server gets for one call.
	Timeout time.Duration
}

// Client keeps its connections between calls. It is for one goroutine.
type Client struct {
	config  Config
	options Options
	// current is the server that answered last, and conns are to it, by protocol.
	current int
	conns   map[string]*ipc.Conn
}

// New returns a client that connects when it is first used.
func New(config Config, options Options) *Client {
	options.User, options.Credentials.Principal = cmp.Or(config.User, options.User), cmp.Or(config.User, options.Credentials.Principal)
	return &Client{config: config, options: options, conns: map[string]*ipc.Conn{}}
}

// Nodes lists the nodes that can run tasks. One whose report makes no sense is left out.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	request := &pb.GetClusterNodesRequest{
		States: []pb.NodeState{pb.NodeState_RUNNING, pb.NodeState_UNHEALTHY, pb.NodeState_DECOMMISSIONING},
	}
	var response pb.GetClusterNodesResponse
	if err := c.call(ctx, ClientProtocol, "getClusterNodes", request, &response); err != nil {
		return nil, err
	}
	nodes := make([]Node, 0, len(response.GetReports()))
	for _, report := range response.GetReports() {
		size, sizeOK := sizeOf(report.GetCapability())
		used, usedOK := sizeOf(report.GetUsed())
		if !sizeOK || !usedOK || report.GetId().GetHost() == "" {
			continue
		}
		node := Node{
			ID: NodeID{report.GetId().GetHost(), report.GetId().GetPort()}, Size: size, Used: used,
			Running: report.GetState() == pb.NodeState_RUNNING,
		}
		for _, kind := range report.GetCapability().GetKinds() {
			if kind.GetName() != "memory-mb" && kind.GetName() != "vcores" {
				node.otherKinds = append(node.otherKinds, kind)
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func sizeOf(r *pb.Resource) (Size, bool) {
	size := Size{r.GetVcores(), r.GetMebibytes()}
	return size, r != nil && size.VCores >= 0 && size.Mebibytes >= 0 && size.Mebibytes <= maxMebibytes
}

// Change gives a node its Size. Tasks that do not fit it after OverCommit are killed.
// Each change replaces the node's deadline, except that a negative one leaves it as it is.
type Change struct {
	Node
	OverCommit time.Duration
}

// LongestOverCommit is the most that the protocol can say.
const LongestOverCommit = math.MaxInt32 * time.Millisecond

// Resize fails for all nodes if one is unknown. Success means only that the changes are queued.
func (c *Client) Resize(ctx context.Context, changes []Change) error {
	request := &pb.UpdateNodeResourceRequest{}
	for _, node := range changes {
		millis := int32(max(min(node.OverCommit, LongestOverCommit).Milliseconds(), -1))
		request.Updates = append(request.Updates, &pb.UpdateNodeResourceRequest_Update{
			Id: &pb.NodeId{Host: &node.ID.Host, Port: &node.ID.Port},
			Option: &pb.UpdateNodeResourceRequest_Option{
				Resource:                &pb.Resource{Mebibytes: &node.Size.Mebibytes, Vcores: &node.Size.VCores, Kinds: node.otherKinds},
				OverCommitTimeoutMillis: &millis,
			},
		})
	}
	return c.call(ctx, AdminProtocol, "updateNodeResource", request, &pb.UpdateNodeResourceResponse{})
}

// Close closes the connections. The client can be used again.
func (c *Client) Close() {
	for _, conn := range c.conns {
		conn.Close()
	}
	clear(c.conns)
}

// call tries each server in turn, as Hadoop's own client does. A standby refuses the connection or the call.
func (c *Client) call(ctx context.Context, protocol, method string, request, response proto.Message) (failures error) {
	for untried := len(c.config.Servers); untried > 0; {
		address := c.config.Servers[c.current].Client
		if protocol == AdminProtocol {
			address = c.config.Servers[c.current].Admin
		}
		reused := c.conns[protocol] != nil
		err := c.callAt(ctx, address, protocol, method, request, response)
		if err == nil {
			return nil
		}
		c.Close()
		// A server closes idle connections, and both calls can safely be repeated.
		if _, answered := errors.AsType[*ipc.RemoteError](err); reused && !answered && !errors.Is(err, context.DeadlineExceeded) {
			continue
		}
		failures = errors.Join(failures, fmt.Errorf("%s at %s: %w", method, address, err))
		c.current, untried = (c.current+1)%len(c.config.Servers), untried-1
	}
	return failures
}

func (c *Client) callAt(ctx context.Context, address, protocol, method string, request, response proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	if c.conns[protocol] == nil {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		conn, err := ipc.Open(ctx, socket, protocol, c.identity(address))
		if err != nil {
			return err
		}
		c.conns[protocol] = conn
	}
	return c.conns[protocol].Call(ctx, method, request, response)
}

func (c *Client) identity(address string) ipc.Identity {
	if !c.config.Kerberos {
		return ipc.Identity{User: c.options.User}
	}
	return ipc.Identity{Authenticate: func(service, host string) (ipc.Mechanism, error) {
		if err := c.config.verifyPrincipal(address, service+"/"+host); err != nil {
			return nil, err
		}
		return c.options.Credentials.Initiate(service+"/"+host, c.config.Protections)
	}}
}
