// Package v1alpha1 is the plugin interface by which batch work that is not in pods, such as
// YARN's tasks, is ranked with batch pods and evicted on the koordlet's order.
//
// A plugin serves HTTP on a socket named NAME.sock in the koordlet's plugin directory:
//
//	GET  /v1/tasks        answers a TaskList
//	POST /v1/tasks/evict  takes an Eviction, and answers 2xx once the task is on its way out
//
// The koordlet lists every two seconds, waits one second for an answer, and reads at most MaxReplyBytes.
// Tasks belong in a cgroup directly under besteffort, where the koordlet counts and suppresses them as batch.
package v1alpha1

const (
	DefaultSocketDir = "/var/run/koordlet/plugins"
	ListPath         = "/v1/tasks"
	EvictPath        = "/v1/tasks/evict"
	MaxReplyBytes    = 1 << 20
)

// TaskList is all of a plugin's tasks.
type TaskList struct {
	Tasks []Task `json:"tasks"`
}

// Task is one thing that can be evicted, with its use.
type Task struct {
	// ID is unique within the plugin, and never used again.
	ID string `json:"id"`
	// Priority is on the scale of a pod's, or in Koordinator's ranges, where batch is 5000 to 5999. Absent, it is koord-batch's.
	Priority *int32 `json:"priority,omitempty"`
	// SubPriority orders tasks of one priority; the lowest goes first.
	SubPriority int32 `json:"subPriority,omitempty"`
	// Terminating means that what the task uses is about to be free.
	Terminating bool `json:"terminating,omitempty"`

	RequestMilliCPU int64 `json:"requestMilliCPU,omitempty"`
	UsedMilliCPU    int64 `json:"usedMilliCPU,omitempty"`
	UsedMemoryBytes int64 `json:"usedMemoryBytes,omitempty"`
	// CPUSeconds is the work that its eviction loses: the CPU time that it has had, with that of any task that must go with it.
	CPUSeconds float64 `json:"cpuSeconds,omitempty"`
}

// Eviction orders a task's end.
type Eviction struct {
	ID string `json:"id"`
	// Policy is the name of the eviction policy, and Reason its figures in words.
	Policy string `json:"policy"`
	Reason string `json:"reason"`
	// Urgent asks for no grace period.
	Urgent bool `json:"urgent,omitempty"`
}
