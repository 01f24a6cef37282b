// Command tenant is the workload of the colocation benchmarks. It listens on port 8080 and does what it is told:
//
//	/work                 serves one request: about a millisecond of arithmetic and cache misses
//	/drive?...            sends open-loop load to another tenant, and answers the latencies
//	/redis?, /pgbench?    the same for Redis and PostgreSQL
//	/cache?dir=           reads a directory into the page cache
//	/hog?kind=&threads=   starts background work in place of the last; no kind stops it
//	/done                 answers the units of background work done so far, which are also in the file $COUNTER_FILE
//	/spikes?...           runs bursts of CPU, and answers how long each took
//	/send, /sink          move bytes for as long as the caller likes
//	/read?device=&bytes=  reads a device directly
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.FormValue(name))
	return n
}

func answer[T any](mux *http.ServeMux, path string, do func(*http.Request) (T, error)) {
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		if value, err := do(r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.NewEncoder(w).Encode(value)
		}
	})
}

func main() {
	// Like much real batch work it ignores SIGTERM, so that an eviction takes its whole grace period.
	signal.Ignore(syscall.SIGTERM)
	// Busy threads must not keep it from answering.
	runtime.GOMAXPROCS(4 * runtime.NumCPU())
	counter, err := newCounter(os.Getenv("COUNTER_FILE"))
	if err != nil {
		log.Fatal(err)
	}
	h := hogs{done: counter}
	var table lazyTable
	mux := http.NewServeMux()
	answer(mux, "/work", func(*http.Request) (uint32, error) { return table.walk(), nil })
	answer(mux, "/drive", drive)
	answer(mux, "/redis", driveRedis)
	answer(mux, "/pgbench", drivePgbench)
	answer(mux, "/cache", cacheFiles)
	answer(mux, "/hog", func(r *http.Request) (bool, error) {
		return true, h.start(r.FormValue("kind"), job{threads: max(number(r, "threads"), 1), size: number(r, "size") * mebibyte, target: r.FormValue("target")})
	})
	answer(mux, "/done", func(*http.Request) (int64, error) { return h.done.Load(), nil })
	answer(mux, "/spikes", spikes)
	answer(mux, "/sink", func(r *http.Request) (int64, error) { return io.Copy(io.Discard, r.Body) })
	answer(mux, "/read", readDevice)
	mux.HandleFunc("/send", func(w http.ResponseWriter, r *http.Request) {
		for block := make([]byte, 16<<10); r.Context().Err() == nil; {
			if _, err := w.Write(block); err != nil {
				return
			}
		}
	})
	log.Fatal(http.ListenAndServe(":8080", mux))
}

func readDevice(r *http.Request) (time.Duration, error) {
	device, err := os.OpenFile(r.FormValue("device"), os.O_RDONLY|syscall.O_DIRECT, 0)
	if err != nil {
		return 0, err
	}
	defer device.Close()
	block, start := pages(256<<10), time.Now()
	for left := number(r, "bytes"); left > 0 && err == nil; left -= len(block) {
		_, err = device.Read(block)
	}
	return time.Since(start), err
}
