// Package conformance is one suite for all that the operator and the copilot expect of YARN. It runs against
// the stand-ins, against Hadoop's own RPC server (make test-hadoop), or against a cluster (make test-yarn-cluster).
package conformance

import (
	"bufio"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.dev/headroom/internal/hadoop/ipc"
	"headroom.dev/headroom/internal/hadoop/kerberos"
	"headroom.dev/headroom/internal/hadoop/nodemanager"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

var (
	hadoop      = flag.Bool("hadoop", false, "also run against Hadoop's own RPC server, which takes Java 17 and micromamba")
	confDir     = flag.String("conf", "", "your cluster's configuration directory, as an absolute path")
	clusterID   = flag.String("cluster", "", "the ID of ID.yarn-site.xml, if it is not the default cluster")
	nodeID      = flag.String("node", "", "HOST:PORT of a YARN node that may be resized for a moment, and that no operator manages")
	nodeManager = flag.String("node-manager", "", "HOST:PORT or URL of a NodeManager's web interface")
	user        = flag.String("user", yarntest.Admin, "user in yarn.admin.acl")
	principal   = flag.String("principal", "", "Kerberos principal")
	keytab      = flag.String("keytab", "", "keytab file")
	krb5Conf    = flag.String("krb5-conf", "/etc/krb5.conf", "Kerberos configuration file")
)

const worker = "worker-1:8041"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, dir, cluster string, credentials kerberos.Credentials) *rm.Client {
	t.Helper()
	config, err := rm.Load(dir, cluster)
	must(t, err)
	client := rm.New(config, rm.Options{User: *user, Credentials: credentials, Timeout: time.Minute})
	t.Cleanup(client.Close)
	return client
}

func confOf(t *testing.T, site []byte) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), site, 0o600))
	return dir
}

// check grows one node, shrinks it back and sets no deadline, so it can harm no task.
func check(t *testing.T, client *rm.Client, id string) {
	read := func() (rm.Node, error) {
		nodes, err := client.Nodes(t.Context())
		if i := slices.IndexFunc(nodes, func(n rm.Node) bool { return n.ID.String() == id }); i >= 0 {
			return nodes[i], nil
		}
		return rm.Node{}, cmp.Or(err, fmt.Errorf("%s is not among %d nodes", id, len(nodes)))
	}
	original, err := read()
	must(t, err)
	sized := func(size rm.Size) rm.Change {
		change := rm.Change{Node: original, OverCommit: -time.Second}
		change.Size = size
		return change
	}
	resize := func(size rm.Size) error {
		if err := client.Resize(t.Context(), []rm.Change{sized(size)}); err != nil {
			return err
		}
		return testenv.Await(t.Context(), "the new size", func() error {
			node, err := read()
			if err == nil && node.Size != size {
				err = fmt.Errorf("it is %v, want %v", node.Size, size)
			}
			return err
		})
	}
	defer func() { must(t, resize(original.Size)) }()
	grown := rm.Size{VCores: original.Size.VCores + 1, Mebibytes: original.Size.Mebibytes + 1}
	must(t, resize(grown))

	stranger := sized(original.Size)
	stranger.ID = rm.NodeID{Host: "no-such-node.invalid", Port: 1}
	err = client.Resize(t.Context(), []rm.Change{sized(original.Size), stranger})
	if _, remote := errors.AsType[*ipc.RemoteError](err); !remote || !strings.Contains(err.Error(), "unrecognized node") {
		t.Errorf("an unknown node gives %v", err)
	}
	if node, err := read(); err != nil || node.Size != grown {
		t.Errorf("after a refused update the size is %v (%v), want %v", node.Size, err, grown)
	}
}

// eachSecurity runs a test without Kerberos, and with each protection.
func eachSecurity(t *testing.T, test func(*testing.T, yarntest.Options, kerberos.Credentials)) {
	t.Run("simple", func(t *testing.T) { test(t, yarntest.Options{}, kerberos.Credentials{}) })
	kdc := yarntest.NewKDC(t)
	for _, protection := range []string{"authentication", "integrity", "privacy"} {
		t.Run(protection, func(t *testing.T) { test(t, yarntest.Options{KDC: kdc, Protection: protection}, kdc.Credentials) })
	}
}

func TestStandIn(t *testing.T) {
	eachSecurity(t, func(t *testing.T, options yarntest.Options, credentials kerberos.Credentials) {
		standby, active := yarntest.NewResourceManager(t, options), yarntest.NewResourceManager(t, options)
		standby.SetFault(yarntest.Standby)
		active.Register(worker, yarntest.Node{Size: rm.Size{VCores: 1, Mebibytes: 1024}, GPUs: 2})
		check(t, connect(t, confOf(t, yarntest.SiteOf(standby, active)), "", credentials), worker)
		if node := active.Node(worker); node.GPUs != 2 || node.OverCommitMillis != -1 || node.Updates != 2 {
			t.Errorf("the node is left as %+v", node)
		}
	})
}

func TestHadoopsOwnServer(t *testing.T) {
	if !*hadoop {
		t.Skip("run by make test-hadoop")
	}
	classPath, err := programs.HadoopClassPath(t.Context())
	must(t, err)
	classes := t.TempDir()
	if said, err := exec.CommandContext(t.Context(), "javac", "-proc:none", "-cp", classPath, "-d", classes,
		"testdata/ResourceManager.java").CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, said)
	}
	eachSecurity(t, func(t *testing.T, options yarntest.Options, credentials kerberos.Credentials) {
		var settings []string
		if options.KDC != nil {
			settings = yarntest.SecureSettings(options.Protection)
		}
		server := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-Djava.security.krb5.conf="+credentials.Config,
			"-cp", classes+":"+classPath, "ResourceManager", filepath.Join(confOf(t, yarntest.Site(settings...)), "yarn-site.xml"))
		server.Stderr = t.Output()
		if options.KDC != nil {
			server.Args = append(server.Args, options.KDC.ServiceKeytab)
		}
		_, inputErr := server.StdinPipe()
		output, outputErr := server.StdoutPipe()
		must(t, cmp.Or(inputErr, outputErr, server.Start()))
		t.Cleanup(func() { _ = server.Wait() })
		said := bufio.NewReader(output)
		var port, adminPort string
		_, err := fmt.Fscanln(said, &port, &adminPort)
		must(t, err)

		site := yarntest.Site(append(settings, "yarn.resourcemanager.address", "127.0.0.1:"+port,
			"yarn.resourcemanager.admin.address", "127.0.0.1:"+adminPort)...)
		client := connect(t, confOf(t, site), "", credentials)
		check(t, client, worker)
		nodes, err := client.Nodes(t.Context())
		if err != nil || !nodes[0].Running || nodes[0].Used != (rm.Size{VCores: 1, Mebibytes: 512}) {
			t.Fatalf("got %+v, %v", nodes, err)
		}
		// Enough for a call of several hundred kilobytes.
		nodes[0].Size = rm.Size{}
		must(t, client.Resize(t.Context(), slices.Repeat([]rm.Change{{Node: nodes[0], OverCommit: time.Minute}}, 5000)))
		// As Hadoop decoded them: user, vcores, MiB, GPUs and the over-commit timeout.
		for _, want := range []string{"yarn 2 1025 2 -1\n", "yarn 1 1024 2 -1\n", "yarn 0 0 2 60000\n"} {
			if got, _ := said.ReadString('\n'); got != want {
				t.Errorf("Hadoop got %q, want %q", got, want)
			}
		}
	})
}

func TestYourCluster(t *testing.T) {
	credentials := kerberos.Credentials{Principal: *principal, Keytab: *keytab, Config: *krb5Conf}
	t.Run("ResourceManager", func(t *testing.T) {
		if *confDir == "" || *nodeID == "" {
			t.Skip("give -conf and -node; see docs/yarn.md")
		}
		check(t, connect(t, *confDir, *clusterID, credentials), *nodeID)
	})
	t.Run("NodeManager", func(t *testing.T) {
		if *nodeManager == "" {
			t.Skip("give -node-manager; see docs/yarn.md")
		}
		client, err := nodemanager.New(*nodeManager, credentials)
		must(t, err)
		containers, err := client.Containers(t.Context())
		must(t, err)
		if !slices.ContainsFunc(containers, func(c nodemanager.Container) bool {
			return c.State == "RUNNING" && c.Mebibytes > 0 && c.VCores > 0 && c.User != ""
		}) {
			t.Errorf("no running task with a size and a user among %+v; run a job meanwhile", containers)
		}
	})
}
