package quotatree

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
)

const quotas = `
- metadata: {name: web, namespace: shop, labels: {Q/parent: shop}}
  spec: {min: {cpu: 6}, max: {cpu: 10}}
  status: {used: {cpu: 1500m}, request: {cpu: 1500m}, runtime: {cpu: 1500m}, lent: {cpu: 3}, VALID}
- metadata: {name: jobs, namespace: shop, labels: {Q/parent: shop}}
  spec: {min: {cpu: 4}, max: {cpu: 10, kubernetes.io/batch-memory: 8Gi}}
  status: {used: {cpu: 7, kubernetes.io/batch-memory: 1536Mi}, request: {cpu: 12}, runtime: {cpu: 8500m}, borrowed: {cpu: 3}, VALID}
- metadata: {name: shop, namespace: shop}
  spec: {min: {cpu: 10}, max: {cpu: 4611686018427387}}
  status: {used: {cpu: 8500m}, VALID}
- metadata: {name: koordinator-root-quota, namespace: koordinator-system}
  status: {runtime: {cpu: 16, memory: 64Gi}, VALID}
- metadata: {name: loop, namespace: lab, labels: {Q/parent: loop}}
  spec: {max: {"c\e[2Jpu": 1}}
  status: {conditions: [{type: Valid, status: "False", message: its ancestors form a cycle}]}
`

func TestDrawsEveryQuotaOnce(t *testing.T) {
	var list []sigs.ElasticQuota
	text := strings.NewReplacer("Q/", "quota.scheduling.koordinator.sh/", "VALID",
		`conditions: [{type: Valid, status: "True"}]`).Replace(quotas)
	if err := yaml.UnmarshalStrict([]byte(text), &list); err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	if err := draw(&got, buildTrees(list), nil); err != nil {
		t.Fatal(err)
	}
	const want = `QUOTA                   RESOURCE                    MIN  MAX     USED    REQUEST  RUNTIME  LENT  BORROWED
koordinator-root-quota  cpu                         -    -       -       -        16       -     -
│                       memory                      -    -       -       -        64.00Gi  -     -
└─ shop                 cpu                         10   -       8.5     -        -        -     -
   ├─ jobs              cpu                         4    10      7       12       8.5      -     3
   │                    kubernetes.io/batch-memory  -    8.00Gi  1.50Gi  -        -        -     -
   └─ web               cpu                         6    10      1.5     1.5      1.5      3     -
loop                    c [2Jpu                     -    1       -       -        -        -     -

lab/loop: its ancestors form a cycle
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
	if _, unknown := resourcesNamed([]string{"cpu", "kubernetes.io/batch-memory", "cpuu"}, list); strings.Join(unknown, " ") != "cpuu" {
		t.Errorf("the unknown resources are %q", unknown)
	}
	if found := find(buildTrees(list), "shop"); len(found) != 1 || len(found[0].Children) != 2 {
		t.Errorf("the branch of shop is %v", found)
	}
}
