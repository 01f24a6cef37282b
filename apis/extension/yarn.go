package extension

import (
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.dev/headroom/apis/internal/annotation"
)

const (
	// LabelYARNComponent is YARNNodeManager on a NodeManager's pod.
	LabelYARNComponent = "app.kubernetes.io/component"
	YARNNodeManager    = "node-manager"
	// AnnotationYARNNodeID is a NodeManager's HOST:PORT as its ResourceManager knows it.
	AnnotationYARNNodeID = "yarn.hadoop.apache.org/node-id"
	// AnnotationYARNClusterID names a NodeManager's cluster, where there are several.
	AnnotationYARNClusterID = "yarn.hadoop.apache.org/cluster-id"
	// AnnotationYARNPreemption is the copilot's request, on its own pod, that YARN preempt tasks.
	AnnotationYARNPreemption = "headroom.dev/yarn-preemption"
	// ThirdPartyYARN is the name of YARN's entry in AnnotationThirdPartyAllocations.
	ThirdPartyYARN = "hadoop-yarn"
	// NodeYARNInSync is the condition of a Node with a NodeManager.
	NodeYARNInSync corev1.NodeConditionType = "YARNInSync"
)

// YARNNode is what a NodeManager's pod says of its place in YARN.
type YARNNode struct {
	// Cluster is empty for the default one, and Host if the pod does not say.
	Cluster, Host string
	Port          int32
}

// IsNodeManager reads LabelYARNComponent.
func IsNodeManager(labels map[string]string) bool {
	return labels[LabelYARNComponent] == YARNNodeManager
}

// ReadYARNNode reads AnnotationYARNClusterID and AnnotationYARNNodeID.
func ReadYARNNode(annotations map[string]string) (node YARNNode, err error) {
	if node.Cluster, err = annotation.Text(annotations, AnnotationYARNClusterID); err != nil {
		return node, err
	}
	id, err := annotation.Text(annotations, AnnotationYARNNodeID)
	if id == "" {
		return node, err
	}
	host, port, _ := net.SplitHostPort(id)
	number, err := strconv.ParseUint(port, 10, 16)
	if host == "" || err != nil {
		return node, fmt.Errorf("annotation %s: %.80q is not HOST:PORT; write it as `yarn node -list` does, such as worker-1:8041",
			AnnotationYARNNodeID, id)
	}
	node.Host, node.Port = host, int32(number)
	return node, nil
}

// YARNPreemption is the value of AnnotationYARNPreemption. It names no task, since YARN chooses: the newest first, and masters last.
type YARNPreemption struct {
	// KeepMebibytes is the memory allocated to the tasks that are to stay.
	KeepMebibytes uint32 `json:"keepMebibytes"`
	// Expires ends the request, so that nobody has to take it back.
	Expires metav1.Time `json:"expires"`
}

// ReadYARNPreemption reads AnnotationYARNPreemption. It returns nil if there is none.
func ReadYARNPreemption(annotations map[string]string) (*YARNPreemption, error) {
	return annotation.Decode[YARNPreemption](annotations, AnnotationYARNPreemption, `{"keepMebibytes":4096,"expires":"2030-01-01T00:00:00Z"}`)
}
