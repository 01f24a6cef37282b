# koord-scheduler is in a module of its own: see schedplugins/go.mod.

build: bin/koord-scheduler

bin/koord-scheduler: FORCE
	LDFLAGS='$(LDFLAGS)' hack/build-program koord-scheduler $@

.PHONY: test-scheduler
test-scheduler: ## Test the scheduler's module
	go -C schedplugins test ./...

.PHONY: test-scheduler-newest
test-scheduler-newest: ## Test the scheduler against the newest API server, where make test has the oldest
	HEADROOM_KUBERNETES=1.37 go -C schedplugins test -count 1 ./apitest

# Narrow a run with, say, SCHEDULER_BENCH_FLAGS='-nodes 500 -traces ""'.
.PHONY: bench-scheduler
bench-scheduler: ## Compare koord-scheduler's rate, memory and placement with the stock scheduler's
	go -C schedplugins build -ldflags '-s -w' -o ../bin/bench-scheduler ./internal/bench
	bin/bench-scheduler $(SCHEDULER_BENCH_FLAGS)
