package controlplane

import (
	"errors"
	"net"
	"path/filepath"
	"strconv"

	"headroom.dev/headroom/internal/testenv/programs"
)

// ServiceIP is the address of the `kubernetes` Service.
const ServiceIP = "10.96.0.1"

// Plane is a control plane's keys and command lines. An Env runs them on loopback, and the lab runs
// them in its namespaces.
type Plane struct {
	// Dir holds the keys and etcd's data, and must be each program's working directory.
	Dir string
	// Server is the API server's URL.
	Server string

	port      string
	authority *authority
	audit     []string
}

// NewPlane writes keys into dir for an API server on loopback that also answers to otherHosts.
func NewPlane(dir string, port int, otherHosts ...string) (*Plane, error) {
	authority, err := newAuthority()
	if err != nil {
		return nil, err
	}
	p := &Plane{Dir: dir, port: strconv.Itoa(port), authority: authority}
	if p.audit, err = auditArgs(dir); err != nil {
		return nil, err
	}
	p.Server = "https://" + net.JoinHostPort("127.0.0.1", p.port)
	hosts := append([]string{"127.0.0.1", "localhost", ServiceIP, "kubernetes.default.svc"}, otherHosts...)
	serving, err := p.Issue(User{Name: "kube-apiserver", Groups: Admin().Groups}, hosts...)
	if err != nil {
		return nil, err
	}
	admin, err := p.ConfigFor(Admin())
	if err != nil {
		return nil, err
	}
	return p, errors.Join(
		authority.Write(filepath.Join(dir, "ca")),
		serving.Write(filepath.Join(dir, "apiserver")),
		WriteKubeconfig(p.AdminKubeconfig(), admin))
}

// AdminKubeconfig is the path of a kubeconfig that may do anything.
func (p *Plane) AdminKubeconfig() string { return filepath.Join(p.Dir, "admin.kubeconfig") }

// CAFile is the path of the certificate that signed all others.
func (p *Plane) CAFile() string { return filepath.Join(p.Dir, "ca.crt") }

// Args returns the arguments of etcd, the API server, the controller manager or the scheduler.
func (p *Plane) Args(program programs.Program) []string {
	// Sockets in the working directory leave no port to collide on, and none open to other users.
	const etcdClient, etcdPeer = "unix://etcd-client:0", "unix://etcd-peer:0"
	controller := []string{"--kubeconfig=" + p.AdminKubeconfig(), "--leader-elect=false", "--secure-port=0"}
	switch program {
	case programs.Etcd:
		return []string{
			"--name=etcd", "--data-dir=etcd", "--unsafe-no-fsync", "--heartbeat-interval=20", "--election-timeout=100",
			"--listen-client-urls=" + etcdClient, "--advertise-client-urls=" + etcdClient, "--enable-grpc-gateway=false",
			"--listen-peer-urls=" + etcdPeer, "--initial-advertise-peer-urls=" + etcdPeer, "--initial-cluster=etcd=" + etcdPeer,
		}
	case programs.APIServer:
		return append([]string{
			"--etcd-servers=" + etcdClient, "--bind-address=127.0.0.1", "--secure-port=" + p.port,
			"--advertise-address=" + ServiceIP, "--endpoint-reconciler-type=none", "--service-cluster-ip-range=" + ServiceIP + "/24",
			"--tls-cert-file=apiserver.crt", "--tls-private-key-file=apiserver.key", "--client-ca-file=ca.crt",
			"--kubelet-client-certificate=apiserver.crt", "--kubelet-client-key=apiserver.key",
			"--kubelet-preferred-address-types=InternalIP",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=apiserver.key", "--service-account-signing-key-file=apiserver.key",
			"--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction", "--allow-privileged",
			// With no kube-proxy, a webhook's Service is reached at its endpoints.
			"--enable-aggregator-routing",
			// It needs watch progress, which conda-forge's etcd lacks, and fills the log with timeouts.
			"--feature-gates=SizeBasedListCostEstimate=false",
		}, p.audit...)
	case programs.ControllerManager:
		return append(controller, "--root-ca-file=ca.crt", "--service-account-private-key-file=apiserver.key",
			"--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key",
			"--kube-api-qps=200", "--kube-api-burst=400",
			// A starved machine misses heartbeats, and evicting its pods for that would only spoil tests.
			"--node-monitor-grace-period=5m")
	case programs.Scheduler:
		return controller
	}
	return nil
}

// ThriftyGC is an environment setting for Kubernetes' programs that spends memory to save CPU.
const ThriftyGC = "GOGC=300"
