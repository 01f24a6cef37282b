// Package leader lets one replica of a program work at a time.
package leader

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Lease names and times a Lease.
type Lease struct {
	Namespace, Name                      string
	Duration, RenewDeadline, RetryPeriod time.Duration
}

// Run waits for the lease and then calls work, whose context ends with ctx or with the lease.
// It gives the lease up only once work has returned, and fails if the lease was lost.
func Run(ctx context.Context, config *rest.Config, lease Lease, work func(context.Context)) error {
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	leading := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: lease.Namespace, Name: lease.Name}, Client: client,
			LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + rand.Text()},
		},
		LeaseDuration: lease.Duration, RenewDeadline: lease.RenewDeadline, RetryPeriod: lease.RetryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leadership context.Context) { leading <- leadership }, OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return fmt.Errorf("leader election: %w", err)
	}
	var election sync.WaitGroup
	defer election.Wait()
	electing, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	election.Go(func() { elector.Run(electing) })

	select {
	case <-ctx.Done():
	case leadership := <-leading:
		working, stop := context.WithCancel(leadership)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		work(working)
		if leadership.Err() != nil {
			return fmt.Errorf("lost the lease %s/%s", lease.Namespace, lease.Name)
		}
	}
	return nil
}
