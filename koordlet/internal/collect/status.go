package collect

import "headroom.dev/headroom/koordlet/internal/collect/sample"

const reasonNoReading = "NoReading"

// status is a NodeMetric condition without its type. The zero status is a source that has not answered.
type status struct {
	available       bool
	reason, message string
}

func measured(message string) status { return status{true, "Measured", message} }

func unavailable(reason, message string) status { return status{false, reason, message} }

// statusOf is measured unless there is an error.
func statusOf(err error, reason string) status {
	if err != nil {
		return unavailable(reason, err.Error())
	}
	return measured("")
}

// and combines two statuses: it returns s if that is unavailable, and otherwise other.
func (s status) and(other status) status {
	if !s.available {
		return s
	}
	return other
}

// as returns the status as a condition of the given type.
func (s status) as(condition string) sample.Condition {
	if s == (status{}) {
		s = unavailable(reasonNoReading, "the source has not answered")
	}
	return sample.Condition{Type: condition, Available: s.available, Reason: s.reason, Message: s.message}
}
