apiVersion: v2
name: headroom
description: Colocation for stock Linux and unmodified Kubernetes. Lends what services reserve and don't use to batch work.
type: application
version: 0.1.0
appVersion: 0.1.0
# ValidatingAdmissionPolicy and the node's name in a pod's token both arrived in 1.30.
kubeVersion: ">=1.30.0-0"
