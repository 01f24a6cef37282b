# `make help` lists the targets. Each area keeps its own in mk/.

export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath

VERSION ?= $(shell hack/version)
LDFLAGS := -s -w -X headroom.dev/headroom/internal/version.release=$(VERSION)
PROGRAMS := $(notdir $(wildcard cmd/*)) lab

.PHONY: build clean help FORCE
build: $(addprefix bin/,$(PROGRAMS)) ## Build every program into bin/

# Go knows what is out of date, so always ask it.
bin/%: FORCE
	go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$*

bin/lab bin/vm: bin/%: FORCE
	go build -ldflags '$(LDFLAGS)' -o $@ ./hack/$*

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-20s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include mk/*.mk
