// Package vmtest holds the tests that need a kubelet under systemd on cgroup v2.
// `make test-vm-node` runs them, one after another on one node.
//
// A test starts with enabledNode(t), or plainNode(t) for a node without
// Headroom's node package.
package vmtest
