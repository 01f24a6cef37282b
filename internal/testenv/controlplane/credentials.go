package controlplane

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
)

// User is the identity in a client certificate.
type User struct {
	Name   string
	Groups []string
}

// Admin may do anything.
func Admin() User { return User{Name: "admin", Groups: []string{"system:masters"}} }

// Node is the kubelet of the named node.
func Node(name string) User {
	return User{Name: "system:node:" + name, Groups: []string{"system:nodes"}}
}

// ConfigFor returns a client configuration with a fresh certificate for user and no rate limit.
func (p *Plane) ConfigFor(user User) (*rest.Config, error) {
	pair, err := p.Issue(user)
	if err != nil {
		return nil, err
	}
	return &rest.Config{Host: p.Server, QPS: -1, TLSClientConfig: rest.TLSClientConfig{
		CAData: p.authority.Certificate, CertData: pair.Certificate, KeyData: pair.Key,
	}}, nil
}

// ServiceAccountConfig returns admin's connection with a token of that account instead of its
// certificate. With a pod, the token is bound to it and names its node, as a mounted token does.
func ServiceAccountConfig(ctx context.Context, admin *rest.Config, namespace, name string, pod *corev1.Pod) (*rest.Config, error) {
	client, err := corev1client.NewForConfig(admin)
	if err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{}
	request.Spec.ExpirationSeconds = ptr.To[int64](365 * 24 * 60 * 60)
	if pod != nil {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	}
	granted, err := client.ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("token for service account %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(admin)
	config.BearerToken = granted.Status.Token
	return config, nil
}

// WriteKubeconfig stores config's server and credentials as a self-contained kubeconfig.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "test"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Token: config.BearerToken,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
