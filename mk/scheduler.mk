# koord-scheduler is in a module of its own: see schedplugins/go.mod.

build: bin/koord-scheduler

bin/koord-scheduler: FORCE
	LDFLAGS='$(LDFLAGS)' scripts/build-program koord-scheduler $@

.PHONY: test-scheduler
test-scheduler: ## Test the scheduler's module
	go -C schedplugins test ./...

# The pinned API server is the oldest that the scheduler supports. This one is built from the scheduler's own modules.
bin/kube-apiserver: schedplugins/go.mod
	scripts/build-apiserver $@

.PHONY: test-scheduler-newest
test-scheduler-newest: bin/kube-apiserver ## Test the scheduler against an API server of the release that it is built on
	HEADROOM_APISERVER='$(abspath $<)' go -C schedplugins test -count 1 ./apitest

# Narrow a run with, say, SCHEDULER_BENCH_FLAGS='-nodes 500 -traces ""'.
.PHONY: bench-scheduler
bench-scheduler: ## Compare koord-scheduler's rate, memory and placement with the stock scheduler's
	go -C schedplugins build -ldflags '-s -w' -o ../bin/bench-scheduler ./bench
	bin/bench-scheduler $(SCHEDULER_BENCH_FLAGS)
