// Package openloop describes load whose requests arrive whether or not earlier ones have been answered.
package openloop

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Request is one answered request.
type Request struct {
	// Due counts from the start of the load.
	Due time.Duration
	// Latency counts from Due, so a request that could not be sent in time pays for that too.
	Latency time.Duration
}

// Arrivals returns Poisson arrivals at so many a second.
func Arrivals(rate int, length time.Duration, seed uint64) (requests []Request) {
	random := rand.New(rand.NewPCG(seed, 0))
	for due := time.Duration(0); due < length; {
		requests = append(requests, Request{Due: due})
		due += time.Duration(random.ExpFloat64() / float64(rate) * float64(time.Second))
	}
	return requests
}

// Latencies returns each request's.
func Latencies(requests []Request) []time.Duration {
	latencies := make([]time.Duration, len(requests))
	for i, request := range requests {
		latencies[i] = request.Latency
	}
	return latencies
}

// FromPgbench reads the log of `pgbench --log --rate`, and returns its transactions in the order in which they were due.
//
// When its time is up, pgbench drops the transactions that are overdue, which would hide a stall at the end.
// They are added at the given rate, as if all had been answered with the last one.
func FromPgbench(log string, rate int) ([]Request, error) {
	var requests []Request
	var end time.Duration
	for line := range strings.Lines(log) {
		var client, transaction, micros, script, endSeconds, endMicros int64
		if _, err := fmt.Sscan(line, &client, &transaction, &micros, &script, &endSeconds, &endMicros); err != nil {
			return nil, fmt.Errorf("pgbench logged %q: %w", line, err)
		}
		answered := time.Duration(endSeconds)*time.Second + time.Duration(endMicros)*time.Microsecond
		latency := time.Duration(micros) * time.Microsecond
		requests = append(requests, Request{Due: answered - latency, Latency: latency})
		end = max(end, answered)
	}
	if len(requests) == 0 {
		return nil, errors.New("pgbench logged no transaction")
	}
	slices.SortFunc(requests, func(a, b Request) int { return cmp.Compare(a.Due, b.Due) })
	interval := time.Second / time.Duration(rate)
	for due := requests[len(requests)-1].Due + interval; due < end; due += interval {
		requests = append(requests, Request{Due: due, Latency: end - due})
	}
	start := requests[0].Due
	for i := range requests {
		requests[i].Due -= start
	}
	return requests, nil
}
