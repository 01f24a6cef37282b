// Package quotagate enforces the limits that no scheduler does: a ResourceQuota's on lent resources, and an
// ElasticQuota's for the pods of schedulers other than koord-scheduler.
//
// A pod under a limit is created with the scheduling gate extension.SchedulingGateQuota, or not at all. Only the leader
// removes that gate, and it counts each pod before it does. So a crash can delay pods, and cannot let too many through.
// A new leader lists the pods afresh.
//
// koord-scheduler enforces ElasticQuotas for its own pods, and must see them in order to preempt for them. So they are
// released whether or not they fit, and count from then on. It counts other schedulers' pods only once those are bound,
// which leaves two races, and each has its rule:
//
//   - Another scheduler's pod is released, and one of koord-scheduler's takes the room before it is bound.
//     So its binding is checked too.
//   - A binding or resize is allowed, and koord-scheduler has not seen it yet. So a pod of its that needs the same room
//     keeps its gate until the write has shown up. A watch delivers the two writes in that order.
package quotagate
