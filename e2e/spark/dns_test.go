//go:build spark

package spark

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.dev/headroom/e2e/internal/lab"
	"headroom.dev/headroom/e2e/internal/labtest"
)

const kubeletDNS = "clusterDomain: cluster.local\nclusterDNS: [" + lab.NodeIP + "]"

// serveDNS stands in for a cluster's DNS, which the lab lacks. Executors find their driver by its Service's name.
func serveDNS(t *testing.T, c *labtest.Case) {
	var socket net.PacketConn
	c.Must(c.Inside(func() (err error) {
		socket, err = net.ListenPacket("udp", lab.NodeIP+":53")
		return err
	}))
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		for packet := make([]byte, 1500); ; {
			size, sender, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(packet[:size]) != nil || len(message.Questions) != 1 {
				continue
			}
			question := message.Questions[0]
			message.Response, message.Authoritative, message.Additionals = true, true, nil
			address, err := netip.ParseAddr(addressOf(t.Context(), c, question.Name.String()))
			if err != nil {
				message.RCode = dnsmessage.RCodeNameError
			} else if question.Type == dnsmessage.TypeA {
				message.Answers = []dnsmessage.Resource{{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: address.As4()},
				}}
			}
			if reply, err := message.Pack(); err == nil {
				_, _ = socket.WriteTo(reply, sender)
			}
		}
	}()
}

// addressOf returns the address of a Service or of a headless one's first pod, or "".
func addressOf(ctx context.Context, c *labtest.Case, host string) string {
	host, isService := strings.CutSuffix(host, ".svc.cluster.local.")
	name, namespace, _ := strings.Cut(host, ".")
	if !isService {
		return ""
	}
	service, err := c.Client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return ""
	}
	if len(service.Spec.Selector) == 0 {
		return service.Spec.ClusterIP
	}
	pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set(service.Spec.Selector).String()})
	if err != nil || len(pods.Items) == 0 {
		return ""
	}
	return pods.Items[0].Status.PodIP
}
