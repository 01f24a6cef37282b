package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// The arms.
const alone, bestEffort, headroom = "alone", "besteffort", "headroom"

const resultVersion = 1

// result is one measurement of one service. A file has one on each line.
type result struct {
	Version int    `json:"version"`
	Round   int    `json:"round"`
	Service string `json:"service"`
	Arm     string `json:"arm"`
	// Antagonist is empty for a service that ran alone.
	Antagonist string `json:"antagonist,omitempty"`

	Requests int     `json:"requests"`
	P50      float64 `json:"p50Milliseconds"`
	P90      float64 `json:"p90Milliseconds"`
	P99      float64 `json:"p99Milliseconds"`
	// NodeCPU is from 0 to 1.
	NodeCPU float64 `json:"nodeCPU"`
	// Work is the antagonist's units a second.
	Work float64 `json:"work"`
	// BatchEnded is set if the antagonist's pod had been evicted or killed by the end.
	BatchEnded bool `json:"batchEnded,omitempty"`
	// SISUtil is the machine's setting at the end, if it can be read.
	SISUtil string `json:"sisUtil,omitempty"`
}

func (r result) String() string {
	text := fmt.Sprintf("round %d  %-9s %-10s %-7s  p50 %6.2f  p90 %6.2f  p99 %7.2f ms  node %3.0f%%  work %6.0f/s  SIS_UTIL %s",
		r.Round+1, r.Antagonist, r.Arm, r.Service, r.P50, r.P90, r.P99, r.NodeCPU*100, r.Work, r.SISUtil)
	if r.BatchEnded {
		text += "  the batch pod has ended"
	}
	return text
}

func writeResults(path string, results []result) error {
	var text strings.Builder
	for _, r := range results {
		if err := json.NewEncoder(&text).Encode(r); err != nil {
			return err
		}
	}
	return os.WriteFile(path, []byte(text.String()), 0o644)
}

func readResults(paths []string) (results []result, err error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			var r result
			if err := json.Unmarshal([]byte(line), &r); err != nil || r.Version != resultVersion || r.P99 <= 0 {
				return nil, fmt.Errorf("%s: %.60q is not a measurement of version %d; give a file that -out wrote", path, line, resultVersion)
			}
			results = append(results, r)
		}
	}
	return results, nil
}
