package nodemanager

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/service"
	"github.com/jcmturner/gokrb5/v8/spnego"

	"headroom.dev/headroom/internal/hadoop/kerberos"
	"headroom.dev/headroom/internal/testenv/yarntest"
)

const (
	one = `{"id": "container_e03_1700000000000_0042_01_000007", "state": "RUNNING", "exitCode": -1000, "diagnostics": "", "user": "alice",
		"totalMemoryNeededMB": 2048, "totalVCoresNeeded": 2, "nodeId": "worker:8041", "containerLogFiles": ["stdout"]}`
	listOfOne = `{"containers": {"container": [` + one + `]}}`
)

func TestReplies(t *testing.T) {
	const refused = -1
	for reply, want := range map[string]int{
		listOfOne: 1, `{"containers": {"container": ` + one + `}}`: 1,
		`{"containers": null}`: 0, `{"containers": {}}`: 0, `{"containers": ""}`: 0, `{"containers": {"container": []}}`: 0,
		`{}`: refused, `<html>`: refused, `{"containers": 7}`: refused, listOfOne[:60]: refused,
		strings.Replace(listOfOne, "2048", "-1", 1): refused, strings.Replace(listOfOne, "000007", "7/../..", 1): refused,
	} {
		got, err := parse([]byte(reply))
		if (err != nil) != (want == refused) || len(got) != max(want, 0) {
			t.Errorf("%s: got %v, %v", reply, got, err)
		} else if want == 1 && got[0] != (Container{"container_e03_1700000000000_0042_01_000007", "RUNNING", "alice", 2048, 2}) {
			t.Errorf("got %+v", got[0])
		}
	}
}

func TestContainerIDs(t *testing.T) {
	for id, master := range map[ContainerID]bool{
		"container_1700000000000_0042_01_000001": true, "container_e117_1700000000000_0042_02_000001": true,
		"container_1700000000000_0042_01_000010": false, "container_1700000000000_0042_01_1000001": false,
	} {
		if !id.Valid() || id.Master() != master || id.Application() != "application_1700000000000_0042" {
			t.Errorf("%s: valid %t, master %t, of %s", id, id.Valid(), id.Master(), id.Application())
		}
	}
}

func TestItLogsInOnceWithKerberos(t *testing.T) {
	kdc := yarntest.NewKDC(t)
	keys, err := keytab.Load(kdc.ServiceKeytab)
	if err != nil {
		t.Fatal(err)
	}
	var logins atomic.Int32
	login := spnego.SPNEGOKRB5Authenticate(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		logins.Add(1)
		http.SetCookie(w, &http.Cookie{Name: "hadoop.auth", Value: "signed"})
		fmt.Fprint(w, listOfOne)
	}), keys, service.DecodePAC(false))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("hadoop.auth"); err != nil {
			login.ServeHTTP(w, r)
			return
		}
		fmt.Fprint(w, listOfOne)
	}))
	defer server.Close()
	for credentials, want := range map[kerberos.Credentials]int{{}: 0, kdc.Credentials: 1} {
		client, err := New(strings.Replace(server.URL, "http://127.0.0.1", "localhost", 1), credentials)
		if err != nil {
			t.Fatal(err)
		}
		for range 2 {
			if got, err := client.Containers(t.Context()); len(got) != want || (want == 0 && !strings.Contains(err.Error(), "401")) {
				t.Errorf("with %+v: got %v, %v", credentials, got, err)
			}
		}
	}
	if logins.Load() != 1 {
		t.Errorf("%d logins", logins.Load())
	}
}

func FuzzReply(f *testing.F) {
	f.Add([]byte(listOfOne))
	f.Fuzz(func(t *testing.T, reply []byte) {
		containers, _ := parse(reply)
		for _, c := range containers {
			if strings.ContainsAny(string(c.ID), "/.\n") || c.Mebibytes<<20 < 0 {
				t.Errorf("it takes %+v", c)
			}
		}
	})
}
