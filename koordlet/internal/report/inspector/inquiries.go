package inspector

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	inspect "headroom.dev/headroom/apis/inspect/v1alpha1"
	"headroom.dev/headroom/koordlet/internal/kube"
)

const (
	replyTimeout = 10 * time.Second
	// restFactor times the length of an answer passes before the next, so askers get a fifth of a core at most.
	restFactor = 4
)

// AnswerInquiries answers the node's NodeInquiry whenever there is one, until ctx ends.
func (i *Inspector) AnswerInquiries(ctx context.Context, log *slog.Logger, client *kube.Client) error {
	api, err := kube.Resource[inspect.NodeInquiry, inspect.NodeInquiryList](client, inspect.Inquiries, "")
	if err != nil {
		return err
	}
	changed := make(chan struct{}, 1)
	mirror, err := kube.Watch[inspect.NodeInquiry, inspect.NodeInquiryList](ctx, client, inspect.Inquiries,
		fields.OneTermEqualSelector("metadata.name", client.Node), func(*inspect.NodeInquiry) {}, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	if err != nil {
		return err
	}
	reply := func(inquiry inspect.NodeInquiry, answer *inspect.Answer) error {
		ctx, cancel := context.WithTimeout(ctx, replyTimeout)
		defer cancel()
		inquiry.Status = answer
		if _, err := api.UpdateStatus(ctx, &inquiry, metav1.UpdateOptions{}); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
		return nil // the asker has gone, or a newer object is on its way
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		}
		inquiries, _ := mirror.Objects()
		if len(inquiries) == 0 || inquiries[0].Status != nil {
			continue
		}
		inquiry, began := *inquiries[0], time.Now()
		answer := i.answer(inquiry.Spec)
		took := time.Since(began)
		if err := reply(inquiry, answer); err != nil {
			// If it was too large, this much gets through.
			_ = reply(inquiry, &inspect.Answer{Node: answer.Node, Error: "the API server refused the answer: " + err.Error()})
			log.Warn("cannot answer a NodeInquiry", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(restFactor * took):
		}
	}
}
