//go:build upgrade

// Package upgrade takes a lab from the last release to this tree. `make test-upgrade` builds that release first.
package upgrade

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
	"headroom.dev/headroom/internal/testenv"
)

func TestAnUpgradeRestartsNothing(t *testing.T) {
	root, err := testenv.SourceRoot()
	if err != nil {
		t.Fatal(err)
	}
	c, ctx := labtest.New(t, lab.Options{From: filepath.Join(root, "bin/released/bin")}), t.Context()
	// What that release recommended, under which it made batch pods idle and put a quota on besteffort.
	c.Configure("resource-threshold-config", `{"clusterStrategy": {"enable": true, "cpuSuppressPolicy": "cfsQuota", "cpuSuppressThresholdPercent": 0, "cpuSuppressMinPercent": 30}}`)
	c.Configure("resource-qos-config", `{"clusterStrategy": {"lsClass": {"cpuQOS": {"enable": true}}, "beClass": {"cpuQOS": {"enable": true}}}}`)
	service, plain := c.Run(lab.NewPod("service").CPU("500m", "1")), c.Run(lab.NewPod("plain"))
	proxied := c.Run(lab.NewPod("proxied").Batch("400", "800", "64Mi"))
	c.RestartKoordlet(lab.WithoutHooks)
	repaired := c.Run(lab.NewPod("repaired").Batch("400", "800", "64Mi"))
	c.Must(c.Restart(ctx, lab.Koordlet))
	c.Eventually("the old settings", func() error {
		return c.PodCgroup(plain).Check(lab.Limits{Shares: idleShares(), QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited})
	})

	t.Log("the nodes, and then the cluster side")
	c.Must(errors.Join(c.Upgrade(ctx), c.Restart(ctx, lab.Proxy), c.Restart(ctx, lab.Koordlet)))
	const apply = "koordctl manifests --no-workloads | kubectl apply --server-side --force-conflicts -f -"
	// The API server refuses the three classes' new values, and takes the rest.
	if _, err := c.Exec(ctx, "sh", "-c", apply); err == nil {
		t.Error("the old release's classes were changed in place")
	}
	c.Must(errors.Join(c.Restart(ctx, lab.Manager), c.Restart(ctx, lab.KoordScheduler), c.Restart(ctx, lab.Descheduler)))
	c.Eventually("the classes to be replaced", func() error {
		values, err := c.Exec(ctx, "kubectl", "get", "priorityclass", "koord-mid", "koord-batch", "koord-free", "--output=jsonpath={.items[*].value}")
		if err == nil && values != "-3000 -5000 -7000" {
			return fmt.Errorf("they are %s", values)
		}
		return err
	})
	c.Output("sh", "-c", apply)

	untouched := lab.Limits{Shares: 2, QuotaMicros: lab.Unlimited, MemoryBytes: lab.Unlimited}
	c.Eventually("the old settings to be put back", func() error {
		own := lab.Limits{Shares: 2, QuotaMicros: 80_000, MemoryBytes: 64 << 20}
		return errors.Join(c.Cgroup("/kubepods/besteffort").Check(untouched), c.PodCgroup(plain).Check(untouched),
			c.PodCgroup(proxied).Check(own), c.PodCgroup(repaired).Check(own))
	})
	c.Must(c.Restart(ctx, lab.Kubelet))
	fresh := c.Run(lab.NewPod("fresh").Batch("400", "800", "64Mi"))
	c.Eventually("what no runtime was told to stop counting", func() error {
		return errors.Join(lab.CountedAsOrdinary(c.Await(repaired, lab.Ready)), lab.CountedAsOrdinary(fresh))
	})

	report, _ := c.Exec(ctx, "koordctl", "doctor")
	t.Log(report)
	for pattern, want := range map[string]bool{
		`/proxied: its status has requests.cpu 400m, .*has priority 5000`: true,
		`/repaired: has priority 5000`:                                    true,
		`/(fresh|plain|service):`:                                         false,
		`(?m)^ok +priorities`:                                             true,
	} {
		if regexp.MustCompile(pattern).MatchString(report) != want {
			t.Errorf("whether doctor says %s is not %t", pattern, want)
		}
	}
	for _, pod := range []*corev1.Pod{service, plain, proxied, repaired} {
		if now := c.Await(pod, lab.Ready); now.Status.ContainerStatuses[0].ContainerID != pod.Status.ContainerStatuses[0].ContainerID {
			t.Errorf("%s was restarted", pod.Name)
		}
	}
}

func idleShares() int64 {
	if lab.CgroupV2() {
		return 2
	}
	return 3
}
