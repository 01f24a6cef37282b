package cli

import (
	"fmt"
)

// Size rounds a number of bytes.
func Size(bytes int64) string {
	if max(bytes, -bytes) < 1<<30 {
		return fmt.Sprintf("%.0fMi", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.2fGi", float64(bytes)/(1<<30))
}
