package plan_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/descheduler/internal/fixture"
	"headroom.dev/headroom/descheduler/internal/plan"
)

// Pod web-1 is too old, and must leave node a. Node b is emptier than c. Pod db-1 is on the node that the case names.
func TestAntiAffinity(t *testing.T) {
	const host, zone = corev1.LabelHostname, corev1.LabelTopologyZone
	for _, test := range []struct {
		name string
		// The term of pod owner selects app.
		owner, app string
		term       corev1.PodAffinityTerm
		dbNode     string
		// dbNamespace is empty for web's own.
		dbNamespace string
		// zones gives a letter for each of the nodes a, b, c and stale, or a space for no zone.
		zones        string
		reserveFirst bool
		secondPod    bool
		want         []string
	}{
		{
			name:  "no namespaces means the pod's own",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: host}, dbNode: "b",
			want: []string{"web-1>c"},
		},
		{
			name:  "no namespaces means no other",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: host}, dbNode: "b", dbNamespace: "other",
			want: []string{"web-1>b"},
		},
		{
			name:  "the pod's own namespace is listed",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: host, Namespaces: []string{"default"}}, dbNode: "b",
			want: []string{"web-1>c"},
		},
		{
			name:  "only another namespace is listed",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: host, Namespaces: []string{"other"}}, dbNode: "b",
			want: []string{"web-1>b"},
		},
		{
			name:  "a pod of another namespace lists the pod's",
			owner: "db-1", app: "web", term: corev1.PodAffinityTerm{TopologyKey: host, Namespaces: []string{"default"}},
			dbNode: "b", dbNamespace: "other",
			want: []string{"web-1>c"},
		},
		{
			name:  "a namespace selector",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: host, NamespaceSelector: &metav1.LabelSelector{}},
			dbNode: "b", dbNamespace: "other",
			want: []string{"web-1>c"},
		},
		{
			name:  "a match elsewhere in the zone, on a node without a report",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: zone}, dbNode: "stale", zones: "xyzy",
			want: []string{"web-1>c"},
		},
		{
			name:  "a term elsewhere in the zone",
			owner: "db-1", app: "web", term: corev1.PodAffinityTerm{TopologyKey: zone}, dbNode: "stale", zones: "xyzy",
			want: []string{"web-1>c"},
		},
		{
			name:  "a node without the topology key is in no domain",
			owner: "web-1", app: "db", term: corev1.PodAffinityTerm{TopologyKey: zone}, dbNode: "b", zones: "x z ",
			want: []string{"web-1>b"},
		},
		{
			name:  "an evicted pod may return to its own zone",
			owner: "web-1", app: "web", term: corev1.PodAffinityTerm{TopologyKey: zone}, zones: "xxz ",
			want: []string{"web-1>b"},
		},
		{
			name:  "its reservation may not",
			owner: "web-1", app: "web", term: corev1.PodAffinityTerm{TopologyKey: zone}, zones: "xxz ", reserveFirst: true,
			want: []string{"web-1>c"},
		},
		{
			name:  "a pod on its way occupies the zone",
			owner: "web-1", app: "web", term: corev1.PodAffinityTerm{TopologyKey: zone}, zones: "xyy ", secondPod: true,
			want: []string{"web-1>b"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			nodes := []string{"a", "b", "c", "stale"}
			c := fixture.New(nodes...)
			delete(c.Metrics, "stale")
			for i, letter := range test.zones {
				if letter != ' ' {
					c.Nodes[nodes[i]].Labels[zone] = string(letter)
				}
			}
			c.Add("web-1", "a", 100, 0)
			if test.secondPod {
				c.Add("web-2", "a", 100, 0)
			}
			c.Add("filler-1", "c", 2000, 0)
			db := c.Add("db-1", test.dbNode, 0, 0)
			if test.dbNamespace != "" {
				db.Namespace = test.dbNamespace
			}
			test.term.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": test.app}}
			c.Pods[test.owner].Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{test.term},
			}}
			mode := "EvictDirectly"
			if test.reserveFirst {
				mode = "ReservationFirst"
			}
			settings := fixture.Config("",
				"PodLifeTime {maxPodLifeTimeSeconds: 1, labelSelector: {matchLabels: {app: web}}}",
				"MigrationController {defaultJobMode: "+mode+", "+unlimited+"}")

			p, _ := plan.Make(settings, c.Snapshot(), nil)
			if diff := cmp.Diff(test.want, moves(p)); diff != "" {
				t.Errorf("moves (-want +got):\n%s", diff)
			}
		})
	}
}
