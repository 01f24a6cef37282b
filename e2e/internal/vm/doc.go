// Package vm is the test environment for what a build machine's own kernel and init
// cannot show: Debian under QEMU with systemd as PID 1, cgroup v2, and two NUMA
// nodes of two cores with two threads each (CPUs 0-3 and 4-7; siblings are
// adjacent). build/kernel.config lists the kernel's features.
//
// The guest's disk is thrown away when it stops, and its network leads nowhere:
// it reaches only what a test exposes to it. Without KVM it is emulated and
// 10 to 30 times slower than its host, so wait on conditions and time nothing.
//
// Tests use it in two ways, both behind the build tag vm. A test of kernel code
// is named TestVM* and does not import this package: e2e/vmcmd runs its whole
// binary in the guest. A test that needs a kubelet goes in e2e/vmtest, where
// all share one node.
package vm
