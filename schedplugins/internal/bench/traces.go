package main

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
)

// trace is a file of usage, and how its units become a pod's.
type trace struct {
	file string
	// milliCPU converts cpu_used, and request converts a series' highest cpu_requested.
	milliCPU, request func(float64) float64
}

func traces() []trace {
	return []trace{
		// VMs use a seventh of what they are provisioned, and hosts commonly sell each core four times.
		{"bitbrains.csv.gz", func(used float64) float64 { return used },
			func(provisioned float64) float64 { return max(provisioned/4, 250) }},
		// It has neither units nor requests: 100 is taken as 8 CPUs, and every job asks for the same.
		{"google2011.csv.gz", func(percent float64) float64 { return percent * 80 }, func(float64) float64 { return 2500 }},
	}
}

// series is one workload's millicores, five minutes apart.
type series struct {
	request float64
	used    []float64
}

func (t trace) read(path string) (all []*series, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	rows, name := csv.NewReader(text), ""
	rows.FieldsPerRecord, rows.ReuseRecord = 6, true
	_, err = rows.Read()
	for err == nil {
		var row []string
		var used float64
		if row, err = rows.Read(); err != nil {
			break
		}
		if row[0] != name {
			name, all = row[0], append(all, &series{})
		}
		used, err = strconv.ParseFloat(row[2], 64)
		requested, _ := strconv.ParseFloat(row[3], 64) // blank where the source has none
		last := all[len(all)-1]
		last.used, last.request = append(last.used, t.milliCPU(used)), max(last.request, t.request(requested))
	}
	if !errors.Is(err, io.EOF) || len(all) == 0 {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return all, nil
}
