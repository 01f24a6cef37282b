# Generated files are committed. Each generator is a generate-* target added to GENERATORS.

CONTROLLER_GEN := go tool -modfile=tools/go.mod controller-gen
GENERATORS += generate-apis

.PHONY: generate generate-apis
generate: ## Rewrite every generated file
	$(MAKE) -j1 $(sort $(GENERATORS))

generate-apis:
	$(CONTROLLER_GEN) crd paths=github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/... output:crd:dir=apis/crds
	$(CONTROLLER_GEN) object crd:allowDangerousTypes=true paths=./apis/... output:crd:dir=apis/crds

GENERATORS += generate-reference

.PHONY: generate-reference
generate-reference:
	go run ./apis/internal/reference >docs/reference.md
