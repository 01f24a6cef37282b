package cluster

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	fwk "k8s.io/kube-scheduler/framework"

	slo "headroom.dev/headroom/apis/slo/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/placement"
)

type nodeInfo struct {
	fwk.NodeInfo
	name       string
	generation int64
}

func (n nodeInfo) Node() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name}}
}
func (n nodeInfo) GetGeneration() int64 { return n.generation }

func TestMemoFollowsGenerationsAndFacts(t *testing.T) {
	c, derived, during := &Cluster{}, 0, func() {}
	memo := NewMemo(c, func(_ fwk.NodeInfo, facts *Facts, _ *bool) bool {
		derived++
		during()
		return facts.Devices != nil
	})
	set := func(devices *placement.Devices) { c.nodes.update("a", func(f *Facts) { f.Devices = devices }) }
	check := func(what string, node nodeInfo, want bool, wantDerived int) {
		t.Helper()
		if got := *memo.Of(node); got != want || derived != wantDerived {
			t.Errorf("%s: got %v after %d derivations, want %v after %d", what, got, derived, want, wantDerived)
		}
	}
	a := nodeInfo{name: "a", generation: 1}
	check("at first", a, false, 1)
	check("unchanged", a, false, 1)
	set(&placement.Devices{})
	check("with new facts", a, true, 2)
	check("another node in the same slot", nodeInfo{name: "b", generation: 1 + recentSlots}, false, 3)
	check("pushed out of its slot", a, true, 3)

	a.generation++
	during = func() { during = func() {}; set(nil) }
	check("with facts that change meanwhile", a, true, 4)
	check("after that", a, false, 5)
}

func TestAnErrorEventMakesTheWatchListAgain(t *testing.T) {
	stream := &events{decoder: json.NewDecoder(strings.NewReader(`{"type":"ADDED","object":{"metadata":{"name":"n"}}}
		{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":410}}`)), empty: &slo.NodeMetric{}}
	if kind, object, err := stream.Decode(); kind != watch.Added || err != nil || object.(*slo.NodeMetric).Name != "n" {
		t.Errorf("got %s %v %v", kind, object, err)
	}
	if kind, object, err := stream.Decode(); kind != watch.Error || err != nil || !apierrors.IsInternalError(apierrors.FromObject(object)) {
		t.Errorf("got %s %v %v", kind, object, err)
	}
	if _, _, err := stream.Decode(); err != io.EOF { //nolint:errorlint // the watcher compares it so too
		t.Errorf("got %v at the end", err)
	}
}

func TestAnUnreadableObjectCountsAsAbsent(t *testing.T) {
	const bad, good = `{"metadata":{"name":"bad"},"status":{"updateTime":"soon"}}`, `{"metadata":{"name":"good"}}`
	stream := &events{decoder: json.NewDecoder(strings.NewReader(`{"type":"MODIFIED","object":` + bad + `}{"type":"ADDED","object":` + good + `}`)), empty: &slo.NodeMetric{}}
	for _, want := range []string{"DELETED bad", "ADDED good"} {
		if kind, object, err := stream.Decode(); err != nil || string(kind)+" "+object.(*slo.NodeMetric).Name != want {
			t.Errorf("got %s %v %v, want %s", kind, object, err, want)
		}
	}
	list, err := decodeList([]byte(`{"metadata":{"resourceVersion":"7"},"items":[`+bad+`,`+good+`]}`), &slo.NodeMetric{})
	if err != nil {
		t.Fatal(err)
	}
	if items, err := meta.ExtractList(list); err != nil || len(items) != 1 || list.(metav1.ListInterface).GetResourceVersion() != "7" {
		t.Errorf("got %v, %v", list, err)
	}
}
