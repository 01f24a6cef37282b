# The demo and the tests: see docs/testing.md.

# Narrow a run with, say, TEST_PACKAGES=./e2e/suite TEST_FLAGS='-run Demo'.
TEST_PACKAGES ?= ./...
TEST_FLAGS ?=
# Empty leaves the scheduler's tests out, for a run that has them in make test-race.
TEST_SCHEDULER ?= yes

LAB_PROGRAMS := $(addprefix bin/,lab koordctl koord-runtime-proxy koordlet koord-manager koord-descheduler)
# .ci/run vets every package. go test's own, narrower vet would analyse Kubernetes a second time.
GO_TEST = '$(CURDIR)/bin/tools/gotestsum' --format pkgname --format-hide-empty-pkg --format-icons text -- -vet off -count 1 -parallel 8 -timeout 30m $(TEST_FLAGS)

.PHONY: demo test
demo: ## Show the main job in a real one-node cluster, then remove it (root)
	@command -v go >/dev/null || { echo 'make demo lacks Go on PATH; under sudo, run: sudo env "PATH=$$PATH" make demo' >&2; exit 1; }
	@[ "$$(id -u)" = 0 ] || { echo 'make demo lacks root, which namespaces and cgroups need; run: sudo env "PATH=$$PATH" make demo' >&2; exit 1; }
	@echo '... Building Headroom (minutes, the first time)'
	@$(MAKE) --no-print-directory $(LAB_PROGRAMS)
	@exec bin/lab demo

# One seed, so that a run passes or fails by the code alone. make test-properties draws new ones.
test: export RAPID_SEED ?= 1
# Programs are installed first, outside any test's time limit. If that fails, the tests that need
# them say so. Results are never cached, since Go cannot see that a test ran bin/koordlet.
test: build ## Run every test that this machine allows, and list those it skipped
	@$(PINNED) etcd helm >/dev/null || true
	@HEADROOM_KUBERNETES=1.34 bin/lab prepare || true
	@bin/lab prepare || true
	go -C hack/tools build -o ../../bin/tools/ gotest.tools/gotestsum
	$(GO_TEST) $(TEST_PACKAGES)
	$(if $(filter ./...,$(TEST_PACKAGES)),HEADROOM_KUBERNETES=1.34 $(GO_TEST) ./e2e/servicesfirst)
	$(if $(and $(TEST_SCHEDULER),$(filter ./...,$(TEST_PACKAGES))),cd schedplugins && $(GO_TEST) ./...)
	@echo 'Not part of this run: make test-vm (needs a VM), make test-chart (builds images) and make bench-*.'
