.PHONY: bench-colocation bench-qos
bin/bench-colocation: FORCE
	go build -o $@ ./e2e/bench/colocation

# Only a run of everything redraws the manual's chart.
bench-colocation: $(LAB_PROGRAMS) bin/bench-colocation ## Measure services' p99 beside batch work, the receipt, and a growing batch pod (root; an hour)
	bin/bench-colocation $(or $(BENCH_FLAGS),-svg docs/colocation.svg -out bin/colocation.jsonl)

bench-qos: $(LAB_PROGRAMS) bin/bench-colocation ## Measure the effect of CPU ranking, burst, and disk and network limits (root)
	bin/bench-colocation -name bench-qos -stages rank,burst,disk,network $(BENCH_FLAGS)
