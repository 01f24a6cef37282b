package manager_test

import (
	"errors"
	"testing"
	"time"

	"headroom.dev/headroom/manager"
)

func TestWithTheManagerDownOnlySelectedPodsWait(t *testing.T) {
	c := newCluster(t)
	running := c.start()
	c.create("ClusterColocationProfile", jobs)
	c.configure("resource-amplification-config", `{"enable": true, "resourceAmplificationRatio": {"cpu": 2}}`, colocation, enabled)
	c.addNode("node")
	c.await("Node", "node", "{.status.allocatable.cpu}", "196")
	c.awaitPod("labels: {app: job}", "", profiles, "jobs")
	running.stop()

	for _, pod := range [][2]string{
		{"name: plain", ""},
		{batchLabels, requesting("kubernetes.io/batch-cpu: 1") + "priorityClassName: koord-batch"},
		{"labels: {app: job}", "priorityClassName: system-node-critical"},
	} {
		c.createPod(pod[0], pod[1])
	}
	for _, namespace := range []string{"kube-system", "koordinator-system"} {
		_, err := c.tryPod("labels: {app: job}, namespace: "+namespace, "")
		c.Must(err)
	}
	c.Must(c.bind("plain", "node"))
	c.patchStatus("Node", "node", "allocatable: {cpu: 97}")
	c.refused(`failed calling webhook "jobs.profile.headroom.dev"`, func() error { _, err := c.tryPod("labels: {app: job}", ""); return err })
}

func TestAProfileThatGotInBadIsReportedAndSparesTheOthers(t *testing.T) {
	c := newCluster(t)
	c.create("ClusterColocationProfile", `{metadata: {name: broken}, spec: {selector: {matchExpressions: [{key: a, operator: Is}]}}}`)
	c.create("ClusterColocationProfile", jobs)
	c.start()
	c.awaitPod("labels: {app: job}", "", profiles, "jobs")
	c.awaitEvent("broken", "InvalidProfile", "spec.selector.matchExpressions[0].operator")
}

func TestAStandbyTakesOver(t *testing.T) {
	elected := func(o *manager.Options) { o.LeaderElection = true }
	c := newCluster(t)
	leader := c.start(elected)
	standby := c.launch(elected)
	c.addNode("first")
	c.awaitWebhooks(leader)
	leader.stop()
	c.awaitWebhooks(standby)
	c.addNode("second")
}

func TestTheCertificateRotatesAndALostOneIsReplaced(t *testing.T) {
	const serving = `{.data.tls\.crt}`
	c := newCluster(t)
	running := c.start(func(o *manager.Options) { o.CertificatePeriod = time.Second })
	for range 2 {
		old := c.get("Secret", "koord-manager-webhook", serving)
		c.Eventually("a rotation", func() error {
			if c.get("Secret", "koord-manager-webhook", serving) == old {
				return errors.New("the certificate is the same")
			}
			return nil
		})
		// A changed bundle makes the API server connect afresh.
		c.awaitWebhooks(running)
	}
	c.patch("Secret", "koord-manager-webhook", "data: null")
	c.Eventually("a new certificate", func() error {
		if c.get("Secret", "koord-manager-webhook", serving) == "" {
			return errors.New("there is none")
		}
		return nil
	})
	c.awaitWebhooks(running)
}

func TestTwoAddressesForTheWebhooksAreRefused(t *testing.T) {
	command := manager.Command()
	command.SilenceErrors = true
	command.SetArgs([]string{"--webhook-service=a", "--webhook-url=https://127.0.0.1:1", "--kubeconfig=" + t.TempDir()})
	const want = "--webhook-service and --webhook-url both say where the API server finds the webhooks, so give only one of them"
	if err := command.Execute(); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
