# koord-scheduler is in a module of its own: see schedplugins/go.mod.

build: bin/koord-scheduler

bin/koord-scheduler: FORCE
	LDFLAGS='$(LDFLAGS)' scripts/build-program koord-scheduler $@

.PHONY: test-scheduler
test-scheduler: ## Test the scheduler's module
	go -C schedplugins test ./...
