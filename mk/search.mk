# Searches for inputs that make test does not try: see docs/testing.md.

PROPERTY_CHECKS ?= 3000
FUZZ_TIME ?= 15s

# $(call test-files,PATTERN) lists the tests that have it, in every module.
test-files = $$(git grep -l '$(1)' -- '*_test.go')

.PHONY: test-properties test-fuzz
test-properties: ## Run each property test on PROPERTY_CHECKS cases from a new seed
	@status=0; for file in $(call test-files,rapid\.Check); do \
		RAPID_CHECKS=$(PROPERTY_CHECKS) go -C $${file%/*} test -vet off -count 1 -timeout 1h \
			-run "^($$(sed -n 's/^func \(Test[^(]*\)(t .*/\1/p' $$file | paste -sd '|'))$$" || status=1; \
	done; exit $$status

# By default the fuzzer may spend a minute, all of a short run, on shrinking the first input that it finds new.
test-fuzz: ## Run each fuzz target for FUZZ_TIME
	@status=0; for file in $(call test-files,^func Fuzz); do for target in $$(sed -n 's/^func \(Fuzz[^(]*\).*/\1/p' $$file); do \
		echo "$$file: $$target"; \
		go -C $${file%/*} test -vet off -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x || status=1; \
	done; done; exit $$status
