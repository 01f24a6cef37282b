package yarntest

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"

	"headroom.dev/headroom/internal/hadoop/kerberos"
	"headroom.dev/headroom/internal/testenv"
	"headroom.dev/headroom/internal/testenv/programs"
)

const (
	serviceHost = "localhost"
	// ServicePrincipal is the ResourceManagers'.
	ServicePrincipal = "rm/" + serviceHost + "@HEADROOM.TEST"
)

// KDC is Debian's MIT Kerberos server on loopback, with its own files in a temporary directory.
type KDC struct {
	// Credentials are Admin's. ServiceKeytab has the keys of ServicePrincipal and of HTTP/localhost.
	Credentials   kerberos.Credentials
	ServiceKeytab string

	serviceKeys *keytab.Keytab
}

// SecureSettings are the names and values that switch Kerberos on in a Site.
func SecureSettings(protection string) []string {
	return []string{"hadoop.security.authentication", "kerberos", "hadoop.rpc.protection", protection, "yarn.resourcemanager.principal", ServicePrincipal}
}

const kerberosConfig = `[libdefaults]
  default_realm = HEADROOM.TEST
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  udp_preference_limit = 1
[realms]
  HEADROOM.TEST = {
    kdc = %[1]s
    kdc_listen = %[1]s
    kdc_tcp_listen = %[1]s
    database_name = %[2]s/principal
    key_stash_file = %[2]s/stash
  }
[dbmodules]
  db_module_dir = %[3]s/krb5/plugins/kdb
[logging]
  default = FILE:%[2]s/log
`

// NewKDC runs one until the test ends.
func NewKDC(t testing.TB) *KDC {
	t.Helper()
	binaries, libraries, err := programs.Kerberos(t.Context())
	if err != nil {
		testenv.Unavailable(t, fmt.Errorf("cannot unpack Debian's krb5-kdc: %w", err))
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	dir := t.TempDir()
	kdc := &KDC{Credentials: kerberos.Credentials{Keytab: dir + "/admin.keytab", Config: dir + "/krb5.conf"}, ServiceKeytab: dir + "/service.keytab"}
	must(os.WriteFile(kdc.Credentials.Config, fmt.Appendf(nil, kerberosConfig, free.Addr(), dir, libraries[0]), 0o600))
	command := func(name string, args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), filepath.Join(binaries, name), args...)
		c.Env = []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":"), "KRB5_CONFIG=" + kdc.Credentials.Config, "KRB5_KDC_PROFILE=" + kdc.Credentials.Config, "KRB5RCACHEDIR=" + dir}
		c.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		return c
	}
	steps := []*exec.Cmd{command("kdb5_util", "create", "-s", "-P", "only-for-tests")}
	for principal, file := range map[string]string{Admin + "/operator": kdc.Credentials.Keytab, ServicePrincipal: kdc.ServiceKeytab, "HTTP/" + serviceHost: kdc.ServiceKeytab} {
		steps = append(steps, command("kadmin.local", "-p", "test", "addprinc", "-randkey", "+requires_preauth", principal), command("kadmin.local", "-p", "test", "ktadd", "-k", file, principal))
	}
	for _, step := range steps {
		if said, err := step.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step, err, said)
		}
	}
	kdc.serviceKeys, err = keytab.Load(kdc.ServiceKeytab)
	server := command("krb5kdc", "-n")
	must(cmp.Or(err, free.Close(), server.Start()))
	t.Cleanup(func() { _ = server.Wait() })
	must(testenv.Await(t.Context(), "the KDC", func() error {
		session, err := kdc.Credentials.Login()
		if err != nil {
			return fmt.Errorf("%w\n%s", err, testenv.Tail(dir+"/log", 5))
		}
		session.Destroy()
		return nil
	}))
	return kdc
}
