// Package yarntest holds stand-ins for YARN's daemons, and starts a real Kerberos server.
//
// The stand-ins follow Hadoop's protocol definitions and documented replies, and fail the test
// on anything else from a client. Package conformance checks them against Hadoop's own RPC server.
package yarntest

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "headroom.dev/headroom/internal/hadoop/hadooppb"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
)

// Size is in vcores and MiB.
type Size = rm.Size

// Node is a NodeManager's entry in a ResourceManager.
type Node struct {
	Size, Used Size
	GPUs       int64
	// OverCommitMillis came with the last of its Updates.
	OverCommitMillis int32
	Updates          int
	// Preempted counts the tasks that updates have killed.
	Preempted int
}

// Fault is a way for a ResourceManager to misbehave.
type Fault string

// The faults.
const (
	Healthy     Fault = ""
	Standby     Fault = "standby"
	Unreachable Fault = "unreachable"
	Slow        Fault = "slow"
	NotRPC      Fault = "not RPC"
	CutShort    Fault = "cut short"
	Undecodable Fault = "undecodable"
	WrongCall   Fault = "wrong call"
	NoFigures   Fault = "no figures"
)

// Admin is the one user in yarn.admin.acl.
const Admin = "yarn"

// Options vary a ResourceManager.
type Options struct {
	// Listen opens a port; the default is any on loopback.
	Listen func() (net.Listener, error)
	// KDC switches Kerberos on, with Protection as in hadoop.rpc.protection.
	KDC        *KDC
	Protection string
	// MinimumAllocation is the scheduler's. Hadoop's default is DefaultMinimumAllocation.
	MinimumAllocation Size
	// Preemption lets an update kill tasks at once. Otherwise such an update fails the test.
	Preemption bool
}

// DefaultMinimumAllocation is that of a cluster whose yarn-site.xml gives none.
func DefaultMinimumAllocation() Size { return Size{VCores: 1, Mebibytes: 1024} }

// ResourceManager serves its client and admin protocols until the test ends.
type ResourceManager struct {
	Address, AdminAddress string

	t       testing.TB
	options Options
	mu      sync.Mutex
	fault   Fault
	nodes   map[string]*Node
	// tasks are those that Allocate has put on each node, the oldest first.
	tasks    map[string][]Size
	conns    []net.Conn
	refusals int
}

// NewResourceManager starts one with no nodes.
func NewResourceManager(t testing.TB, options Options) *ResourceManager {
	t.Helper()
	if options.Listen == nil {
		options.Listen = func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }
	}
	r := &ResourceManager{t: t, options: options, nodes: map[string]*Node{}, tasks: map[string][]Size{}}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		r.SetFault(Unreachable)
		serving.Wait()
	})
	for protocol, address := range map[string]*string{rm.ClientProtocol: &r.Address, rm.AdminProtocol: &r.AdminAddress} {
		listener, err := options.Listen()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		*address = listener.Addr().String()
		serving.Go(func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				serving.Go(func() { r.serve(conn, protocol) })
			}
		})
	}
	return r
}

// SetFault also drops every connection.
func (r *ResourceManager) SetFault(fault Fault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.fault, r.conns = fault, nil
}

// Register adds a node, or replaces it as a NodeManager that restarts does. id is HOST:PORT.
// As in Hadoop's ResourceTrackerService, one that is smaller than the minimum allocation is shut down instead.
func (r *ResourceManager) Register(id string, node Node) (accepted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if node.Size.Max(r.options.MinimumAllocation) != node.Size {
		return false
	}
	r.nodes[id] = &node
	return true
}

// FailOver makes next the active one, and returns the NodeManagers that it shuts down. Each registers again with the
// size that a heartbeat last brought it, as in Hadoop's NodeStatusUpdaterImpl, and not with the size in its yarn-site.xml.
func (r *ResourceManager) FailOver(next *ResourceManager) (shutDown []string) {
	r.SetFault(Standby)
	r.mu.Lock()
	nodes := r.nodes
	r.nodes = map[string]*Node{}
	r.mu.Unlock()
	for id, node := range nodes {
		if !next.Register(id, Node{Size: node.Size, Used: node.Used, GPUs: node.GPUs}) {
			shutDown = append(shutDown, id)
		}
	}
	next.SetFault(Healthy)
	return shutDown
}

// Allocate puts a task on a node, whether or not it fits.
func (r *ResourceManager) Allocate(id string, task Size) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tasks[id] = append(r.tasks[id], task)
	r.nodes[id].Used.VCores += task.VCores
	r.nodes[id].Used.Mebibytes += task.Mebibytes
}

// preempt kills a node's newest tasks until the rest fit, as Hadoop's AbstractYarnScheduler does at an over-commit timeout.
func (r *ResourceManager) preempt(id string) {
	node, tasks := r.nodes[id], r.tasks[id]
	for len(tasks) > 0 && node.Size.Max(node.Used) != node.Size {
		newest := tasks[len(tasks)-1]
		tasks = tasks[:len(tasks)-1]
		node.Used.VCores -= newest.VCores
		node.Used.Mebibytes -= newest.Mebibytes
		node.Preempted++
	}
	r.tasks[id] = tasks
}

// Refusals counts the updates from anyone but Admin.
func (r *ResourceManager) Refusals() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.refusals
}

// Use sets what is allocated on a node.
func (r *ResourceManager) Use(id string, used Size) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nodes[id].Used = used
}

// Node returns a node's entry.
func (r *ResourceManager) Node(id string) Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *cmp.Or(r.nodes[id], &Node{})
}

// exception is a Java exception.
type exception struct{ class, message string }

const gpu = "yarn.io/gpu"

func (r *ResourceManager) getClusterNodes(request *pb.GetClusterNodesRequest) proto.Message {
	resource := func(size Size, gpus int64) *pb.Resource {
		return &pb.Resource{Mebibytes: &size.Mebibytes, Vcores: &size.VCores, Kinds: []*pb.Resource_Kind{
			{Name: new("memory-mb"), Value: &size.Mebibytes, Units: new("Mi")}, {Name: new("vcores"), Value: new(int64(size.VCores))}, {Name: new(gpu), Value: &gpus}}}
	}
	response := &pb.GetClusterNodesResponse{}
	if !slices.Contains(request.GetStates(), pb.NodeState_RUNNING) {
		return response
	}
	for id, node := range r.nodes {
		host, text, _ := net.SplitHostPort(id)
		port, _ := strconv.ParseInt(text, 10, 32)
		report := &pb.GetClusterNodesResponse_Report{Id: &pb.NodeId{Host: &host, Port: new(int32(port))}, State: pb.NodeState_RUNNING.Enum()}
		if r.fault != NoFigures {
			report.Capability, report.Used = resource(node.Size, node.GPUs), resource(node.Used, 0)
		}
		response.Reports = append(response.Reports, report)
	}
	return response
}

func (r *ResourceManager) updateNodeResource(user string, request *pb.UpdateNodeResourceRequest) *exception {
	const yarnException = "org.apache.hadoop.yarn.exceptions.YarnException"
	if user != Admin {
		r.refusals++
		return &exception{yarnException, "org.apache.hadoop.security.AccessControlException: User " + user + " doesn't have permission"}
	}
	idOf := func(u *pb.UpdateNodeResourceRequest_Update) string {
		return rm.NodeID{Host: u.GetId().GetHost(), Port: u.GetId().GetPort()}.String()
	}
	for _, u := range request.GetUpdates() {
		if r.nodes[idOf(u)] == nil {
			return &exception{yarnException, "unrecognized node: " + idOf(u)}
		}
	}
	for _, u := range request.GetUpdates() {
		node, resource := r.nodes[idOf(u)], u.GetOption().GetResource()
		atOnce, old := u.GetOption().GetOverCommitTimeoutMillis() == 0, node.Size
		if atOnce && !r.options.Preemption {
			r.t.Errorf("an update would kill tasks at once: %v", u)
		}
		if resource == nil || resource.Mebibytes == nil || resource.Vcores == nil || resource.GetMebibytes() < 0 || resource.GetVcores() < 0 {
			r.t.Errorf("an update lacks a size: %v", u)
		}
		node.Size, node.GPUs = Size{VCores: resource.GetVcores(), Mebibytes: resource.GetMebibytes()}, 0
		for _, kind := range resource.GetKinds() {
			node.GPUs = kind.GetValue()
			if kind.GetName() != gpu {
				r.t.Errorf("an update repeats %s, which overrides its size", kind.GetName())
			}
		}
		node.OverCommitMillis, node.Updates = u.GetOption().GetOverCommitTimeoutMillis(), node.Updates+1
		// Hadoop ignores the timeout of an unchanged size.
		if atOnce && node.Size != old {
			r.preempt(idOf(u))
		}
	}
	return nil
}

// Site returns a configuration file with these names and values.
func Site(namesAndValues ...string) []byte {
	text := []byte("<configuration>\n")
	for pair := range slices.Chunk(namesAndValues, 2) {
		text = fmt.Appendf(text, "<property><name>%s</name><value>%s</value></property>\n", pair[0], pair[1])
	}
	return append(text, "</configuration>\n"...)
}

// SiteOf returns the yarn-site.xml of a cluster of one ResourceManager, or of several with high availability.
func SiteOf(managers ...*ResourceManager) []byte {
	const prefix = "yarn.resourcemanager."
	var settings []string
	var ids string
	for i, r := range managers {
		suffix := ""
		if len(managers) > 1 {
			suffix, ids = fmt.Sprintf(".rm%d", i), fmt.Sprintf("%srm%d,", ids, i)
		}
		settings = append(settings, prefix+"address"+suffix, r.Address, prefix+"admin.address"+suffix, r.AdminAddress)
	}
	if options := managers[0].options; options.KDC != nil {
		settings = append(settings, SecureSettings(options.Protection)...)
	}
	if minimum := managers[0].options.MinimumAllocation; minimum != DefaultMinimumAllocation() {
		settings = append(settings, "yarn.scheduler.minimum-allocation-vcores", fmt.Sprint(minimum.VCores),
			"yarn.scheduler.minimum-allocation-mb", fmt.Sprint(minimum.Mebibytes))
	}
	return Site(append(settings, prefix+"ha.enabled", strconv.FormatBool(ids != ""), prefix+"ha.rm-ids", ids)...)
}
