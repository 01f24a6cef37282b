# Generated files are committed. Each generator is a generate-* target added to GENERATORS.

CONTROLLER_GEN := go tool -modfile=hack/tools/go.mod controller-gen
GENERATORS += generate-apis
# The stock pattern of a quantity lets in 1e1.5, which cannot be decoded, and 1e-999999999, which takes minutes to.
# Either, in one tenant's object, would stop every watch of its kind.
TWO_DIGIT_EXPONENTS := s/(\[eE\](\\+|-)?((.*/([eE](\\+|-)?[0-9]{1,2}))?$$/

.PHONY: generate generate-apis
generate: ## Rewrite every generated file
	$(MAKE) -j1 $(sort $(GENERATORS))

generate-apis:
	$(CONTROLLER_GEN) crd paths=github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/... output:crd:dir=apis/crds
	$(CONTROLLER_GEN) object crd:allowDangerousTypes=true paths=./apis/... output:crd:dir=apis/crds
	sed -i '$(TWO_DIGIT_EXPONENTS)' apis/crds/*.yaml

GENERATORS += generate-reference

.PHONY: generate-reference
generate-reference:
	go run ./hack/reference >docs/reference.md
