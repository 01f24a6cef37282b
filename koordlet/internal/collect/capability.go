package collect

import "headroom.dev/headroom/koordlet/internal/collect/sample"

const reasonNoReading = "NoReading"

// status is a capability less its name. The zero status is a source that has not answered.
type status struct {
	available       bool
	reason, message string
}

func measured(message string) status { return status{true, "Measured", message} }

func missing(reason, message string) status { return status{false, reason, message} }

// statusOf is measured unless there is an error.
func statusOf(err error, reason string) status {
	if err != nil {
		return missing(reason, err.Error())
	}
	return measured("")
}

// and is the first status that is not available.
func (s status) and(other status) status {
	if !s.available {
		return s
	}
	return other
}

func (s status) as(condition string) sample.Capability {
	if s == (status{}) {
		s = missing(reasonNoReading, "the source has not answered")
	}
	return sample.Capability{Type: condition, Available: s.available, Reason: s.reason, Message: s.message}
}
