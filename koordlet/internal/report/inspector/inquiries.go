package inspector

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/internal/kube"
	"headroom.dev/headroom/koordlet/internal/apiclient"
)

const (
	replyTimeout = 10 * time.Second
	// After an answer the koordlet pauses for cooldownFactor times as long as that took, so queries use at most 20% of
	// a core.
	cooldownFactor = 4
)

// AnswerNodeInquiries answers the node's NodeInquiry (koordctl's question, sent as an API object) whenever there is one,
// until ctx ends.
func (i *Inspector) AnswerNodeInquiries(ctx context.Context, log *slog.Logger, client *apiclient.Client) {
	api := kube.For[inspect.NodeInquiry](client.Client, inspect.Inquiries)
	changed := make(chan struct{}, 1)
	cache := api.Where("metadata.name="+client.Node).StartCache(ctx, nil, func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	reply := func(inquiry inspect.NodeInquiry, answer *inspect.Answer) error {
		ctx, cancel := context.WithTimeout(ctx, replyTimeout)
		defer cancel()
		inquiry.Status = answer
		_, err := api.UpdateStatus(ctx, &inquiry, metav1.UpdateOptions{})
		if !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		return nil // the asker has gone, or a newer object is on its way
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
		inquiries, _ := cache.Objects()
		if len(inquiries) == 0 || inquiries[0].Status != nil {
			continue
		}
		inquiry, began := *inquiries[0], time.Now()
		answer := i.answer(inquiry.Spec)
		took := time.Since(began)
		if err := reply(inquiry, answer); err != nil {
			// If the answer was too large, the error alone still gets through.
			_ = reply(inquiry, &inspect.Answer{
				Node: answer.Node, Error: "the API server refused the answer: " + err.Error(),
			})
			log.Warn("cannot answer a NodeInquiry", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(cooldownFactor * took):
		}
	}
}
