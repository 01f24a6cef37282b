package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// rangeResponse is the reply of /api/v1/query_range.
// See https://prometheus.io/docs/prometheus/latest/querying/api/#range-vectors.
type rangeResponse struct {
	Status string `json:"status"`
	Error  string `json:"error"`
	Data   struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

type rangeSeries struct {
	Metric map[string]string `json:"metric"`
	Values []point           `json:"values"`
}

// point is [1435781430.781, "1"].
type point struct{ seconds, value float64 }

func (p *point) UnmarshalJSON(data []byte) error {
	first, second, _ := strings.Cut(string(data), ",")
	var secondsErr, valueErr error
	p.seconds, secondsErr = strconv.ParseFloat(strings.Trim(first, "[\" \t\r\n"), 64)
	p.value, valueErr = strconv.ParseFloat(strings.Trim(second, "]\" \t\r\n"), 64)
	if secondsErr != nil || valueErr != nil {
		return fmt.Errorf(`sample %.60q is not [seconds, "value"]`, data)
	}
	return nil
}

func (t *Trace) readPrometheus(text io.Reader, resource Resource) error {
	results, err := decodeRange(text)
	if err != nil {
		return err
	}
	guess, guessed := guessResource(results), false
	for _, result := range results {
		name := seriesName(result.Metric)
		if metric := result.Metric["__name__"]; strings.HasSuffix(metric, "_total") {
			return fmt.Errorf("%.80q is a counter; query rate(...[5m]) of it", metric)
		}
		measures := cmp.Or(resource, labelledResource(result.Metric))
		if measures == "" {
			measures, guessed = guess, true
		}
		series, err := t.seriesNamed(name, result.Metric["node"])
		if err != nil {
			return err
		}
		if len(series.Of(measures)) > 0 {
			return fmt.Errorf("series %.200s has two results for %s; query one metric for each resource", name, measures)
		}
		for _, p := range result.Values {
			if math.IsNaN(p.value) {
				continue
			}
			if err := t.addSample(series.of(measures), p.seconds, p.value, 0); err != nil {
				return fmt.Errorf("series %.200s: %w", name, err)
			}
		}
	}
	if guessed {
		t.Notes = append(t.Notes,
			fmt.Sprintf("No label names the resource. By their size the values are %s; if not, pass --resource.", guess))
	}
	return nil
}

func decodeRange(text io.Reader) ([]rangeSeries, error) {
	var response rangeResponse
	decoder := json.NewDecoder(text)
	if err := decoder.Decode(&response); err != nil {
		return nil, fmt.Errorf("not the JSON of a Prometheus range query: %w", err)
	}
	switch {
	case decoder.More():
		return nil, errors.New("more follows the first JSON value; save each query in a file of its own")
	case response.Status == "error":
		return nil, fmt.Errorf("the query failed in Prometheus: %.300q", response.Error)
	case response.Data.ResultType != "matrix":
		return nil, fmt.Errorf(`data.resultType is %.40q, not "matrix"; save the reply of /api/v1/query_range`, response.Data.ResultType)
	}
	var results []rangeSeries
	if err := json.Unmarshal(response.Data.Result, &results); err != nil {
		return nil, fmt.Errorf("data.result: %w", err)
	}
	return results, nil
}

// seriesName leaves out the labels that tell resources apart, so that a pod's two results meet.
func seriesName(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if key != "__name__" && key != "resource" {
			pairs = append(pairs, fmt.Sprintf("%q=%q", key, labels[key]))
		}
	}
	return "{" + strings.Join(pairs, ",") + "}"
}

func labelledResource(labels map[string]string) Resource {
	text := strings.ToLower(labels["resource"] + " " + labels["__name__"])
	for _, resource := range []Resource{CPU, Memory} {
		if strings.Contains(text, string(resource)) {
			return resource
		}
	}
	return ""
}

// guessResource covers sums and rates, which lose the metric's name. No series uses
// a million cores, or millicores, and any uses a million bytes.
func guessResource(results []rangeSeries) Resource {
	for _, result := range results {
		if labelledResource(result.Metric) == "" && slices.ContainsFunc(result.Values, func(p point) bool { return p.value >= 1e6 }) {
			return Memory
		}
	}
	return CPU
}
