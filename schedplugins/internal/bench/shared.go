package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"headroom.dev/headroom/apis/extension"
	sigs "headroom.dev/headroom/apis/sigs/v1alpha1"
	"headroom.dev/headroom/schedplugins/internal/fixture"
)

// The quotas are departments of teams, 1,000 in all.
const departments, teams, reservations = 20, 980, 1000

func teamName(i int) string { return fmt.Sprint("team-", i%teams) }

// share gives a cluster its quotas and Reservations, and waits for the scheduler to place the latter.
func share(ctx context.Context, a *subject, nodes int) error {
	addQuota := func(name string, parts int, label, value string) {
		a.send(watch.Added, &sigs.ElasticQuota{
			TypeMeta: metav1.TypeMeta{APIVersion: sigs.GroupVersion.String(), Kind: "ElasticQuota"},
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, UID: types.UID(name),
				Labels: map[string]string{label: value}},
			Spec: sigs.ElasticQuotaSpec{
				Min: fixture.Resources(fmt.Sprintf("cpu=%dm memory=%dMi", nodes*1000/parts, nodes*2048/parts)),
				Max: fixture.Resources(fmt.Sprintf("cpu=%d memory=%dGi", nodes*64, nodes*256)),
			},
		})
	}
	for i := range departments {
		addQuota(fmt.Sprint("department-", i), departments, extension.LabelQuotaIsParent, "true")
	}
	for i := range teams {
		addQuota(teamName(i), teams, extension.LabelQuotaParent, fmt.Sprint("department-", i%departments))
	}

	before, _ := a.spent()
	for i := range reservations {
		r := fixture.Reservation(fmt.Sprint("reservation-", i), "cpu=1 memory=2Gi")
		r.UID, r.CreationTimestamp = types.UID(r.Name), metav1.NewTime(time.Now())
		a.mutex.Lock()
		a.undecided[r.Name] = true
		a.mutex.Unlock()
		a.send(watch.Added, r)
	}
	err := a.settle(ctx)
	after, _ := a.spent()
	fmt.Printf("%-12s   %d quotas read and %d Reservations placed in %.1f CPU-seconds\n", "",
		departments+teams, reservations, after-before)
	return err
}
