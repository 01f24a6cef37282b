package resourcemanager_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"headroom.dev/headroom/internal/hadoop/kerberos"
	rm "headroom.dev/headroom/internal/hadoop/resourcemanager"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

const prefix = "yarn.resourcemanager."

func load(t *testing.T, cluster string, files map[string][]byte) (rm.Config, error) {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return rm.Load(dir, cluster)
}

func TestConfigurationIsLaidOverCoreSite(t *testing.T) {
	got, err := load(t, "east", map[string][]byte{
		"core-site.xml":      yarntest.Site("hadoop.security.authentication", "KERBEROS", "hadoop.rpc.protection", "authentication"),
		"east.core-site.xml": yarntest.Site("hadoop.rpc.protection", "privacy, integrity"),
		"east.yarn-site.xml": yarntest.Site(prefix+"ha.enabled", "True", prefix+"ha.rm-ids", "a, b", prefix+"principal", "rm/_HOST@EAST",
			prefix+"hostname.a", "one", prefix+"hostname.b", "two", prefix+"admin.address.b", "[::1]:99"),
	})
	want := rm.Config{
		Servers:  []rm.Server{{Client: "one:8032", Admin: "one:8033"}, {Client: "two:8032", Admin: "[::1]:99"}},
		Kerberos: true, Principal: "rm/_HOST@EAST", Protections: []kerberos.Protection{kerberos.Privacy, kerberos.Integrity},
		MinimumAllocation: rm.Size{VCores: 1, Mebibytes: 1024},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(err, diff)
	}
}

func TestBadConfigurationNamesItsProperty(t *testing.T) {
	for want, settings := range map[string][]string{
		`resourcemanager.address is ""`:    {},
		`minimum-allocation-mb is "2g"`:    {prefix + "hostname", "rm", "yarn.scheduler.minimum-allocation-mb", "2g"},
		`address is "0.0.0.0"`:             {prefix + "hostname", "0.0.0.0"},
		`admin.address is "rm:port"`:       {prefix + "hostname", "rm", prefix + "admin.address", "rm:port"},
		`ha.enabled is "yes"`:              {prefix + "ha.enabled", "yes"},
		"set yarn.resourcemanager.ha.rm":   {prefix + "ha.enabled", "true"},
		"set yarn.resourcemanager.princip": {prefix + "hostname", "rm", "hadoop.security.authentication", "kerberos"},
	} {
		if _, err := load(t, "", map[string][]byte{"yarn-site.xml": yarntest.Site(settings...)}); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func clientOf(t *testing.T, server *yarntest.ResourceManager, change func(*rm.Config, *rm.Options)) *rm.Client {
	t.Helper()
	config, err := load(t, "", map[string][]byte{"yarn-site.xml": yarntest.SiteOf(server)})
	if err != nil {
		t.Fatal(err)
	}
	options := rm.Options{User: yarntest.Admin, Timeout: time.Minute}
	change(&config, &options)
	client := rm.New(config, options)
	t.Cleanup(client.Close)
	return client
}

func TestAFaultIsAnErrorAndTheNextCallRecovers(t *testing.T) {
	for fault, want := range map[yarntest.Fault]string{
		yarntest.Standby: "StandbyException", yarntest.Unreachable: "updateNodeResource at",
		yarntest.Slow: "deadline exceeded", yarntest.NotRPC: "RPC port",
		yarntest.CutShort: "unexpected EOF", yarntest.Undecodable: "malformed", yarntest.WrongCall: "answers call",
	} {
		server := yarntest.NewResourceManager(t, yarntest.Options{})
		server.Register("worker:1", yarntest.Node{})
		client := clientOf(t, server, func(_ *rm.Config, options *rm.Options) {
			if fault == yarntest.Slow {
				options.Timeout = 50 * time.Millisecond
			}
		})
		server.SetFault(fault)
		nodes, listErr := client.Nodes(t.Context())
		if err := client.Resize(t.Context(), nil); nodes != nil || listErr == nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, %v and %v", fault, nodes, listErr, err)
		}
		// The second time it finds that its connection was closed while idle.
		for range 2 {
			server.SetFault(yarntest.Healthy)
			if nodes, err := client.Nodes(t.Context()); len(nodes) != 1 && fault != yarntest.Slow {
				t.Errorf("after %s: got %v, %v", fault, nodes, err)
			}
		}
	}
}

func TestRefusalsSayWhatToCorrect(t *testing.T) {
	kdc := yarntest.NewKDC(t)
	secure := yarntest.NewResourceManager(t, yarntest.Options{KDC: kdc, Protection: "integrity"})
	simple := yarntest.NewResourceManager(t, yarntest.Options{})
	for want, change := range map[string]func(*rm.Config, *rm.Options){
		"":                         func(c *rm.Config, _ *rm.Options) { c.Principal, c.Pattern = "", "*" },
		"give --keytab":            func(_ *rm.Config, o *rm.Options) { o.Credentials.Keytab = "" },
		"not a keytab":             func(_ *rm.Config, o *rm.Options) { o.Credentials.Keytab = o.Credentials.Config },
		"logging in as nobody":     func(c *rm.Config, _ *rm.Options) { c.User = "nobody" },
		"User HTTP doesn't have":   func(c *rm.Config, o *rm.Options) { c.User, o.Credentials.Keytab = "HTTP/localhost", kdc.ServiceKeytab },
		`and not "rm/127.0.0.1"`:   func(c *rm.Config, _ *rm.Options) { c.Principal = "rm/_HOST@HEADROOM.TEST" },
		"protection is [privacy]":  func(c *rm.Config, _ *rm.Options) { c.Protections[0] = kerberos.Privacy },
		"SIMPLE authentication is": func(c *rm.Config, _ *rm.Options) { c.Kerberos = false },
		"server does not offer it": func(c *rm.Config, _ *rm.Options) { c.Servers[0].Admin = simple.AdminAddress },
	} {
		err := clientOf(t, secure, func(c *rm.Config, o *rm.Options) {
			o.Credentials = kdc.Credentials
			change(c, o)
		}).Resize(t.Context(), nil)
		if (err == nil) != (want == "") || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
