VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
WITH_AWS  ?= true
KILLS     ?= 200
SEED      ?= 1

# Helm imports kustomize, whose support for Go plugins makes the binary larger
# and slower to link. orchestrate loads none.
export GOFLAGS := $(shell go env GOFLAGS) -tags=kustomize_disable_go_plugin_support

LDFLAGS := -X github.com/orchestrate/orchestrate/internal/cli.version=$(VERSION)
# Finds or installs the named programs, and prints a directory that holds them.
TOOLS   := go run ./test/tools/cmd/tools
# The scripts of these packages start the program thousands of times, and take far longer with
# the race detector. `test` runs them without it, and `test-long` with it. The longest come first.
HEAVY   := $(addprefix ./test/,kops terraform kudo platform chaos migrate oracle references)
PACKAGES = $(filter-out $(HEAVY),$(patsubst $(shell go list -m)/%,./%,$(shell go list ./...)))
MODULES := . $(patsubst %/go.mod,%,$(wildcard test/tools/*/go.mod))
# The tracked or new files that match a pattern. Test data may be malformed on purpose.
files    = $(shell git ls-files --cached --others --exclude-standard '$(1)' | grep -v testdata/)

.PHONY: build install dist sandbox sandbox-down demo demo-kops demo-runners tools test test-short test-long test-real chaos bench lint fmt docs clean help

build: ## Build bin/orchestrate
	go build -ldflags '$(LDFLAGS)' -o bin/orchestrate ./cmd/orchestrate

install: ## Install orchestrate where "go install" puts programs
	go install -ldflags '$(LDFLAGS)' ./cmd/orchestrate

dist: ## Write an archive for each of PLATFORMS, and their checksums, to dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=orchestrate_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch \
			go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o dist/$$name/orchestrate ./cmd/orchestrate; \
		cp LICENSE README.md dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz >checksums.txt

sandbox: build ## Start a local cluster and AWS account (unless WITH_AWS=false), and write .sandbox/env
	@go run ./test/sandbox/cmd/sandbox -aws=$(WITH_AWS) up

sandbox-down: ## Stop it
	@go run ./test/sandbox/cmd/sandbox down

demo: build ## Bring examples/kafka up, change it and take it down, in a sandbox of its own
	@go run ./test/demo/kafka

demo-kops: build ## Take examples/kops-kafka from an empty simulated AWS account to Kafka, and back
	@go run ./test/demo/kops

demo-runners: build ## Run a graph as Jobs on a real kubelet, as root, through a kill and a deleted pod
	@go run ./test/demo/runners

tools: ## Find or install every program that the tests and linters use
	@$(TOOLS) all >/dev/null

# Most packages start servers, so few run at once. Tools come first, so that no
# test's time limit has to allow for building them. `make lint` runs vet.
test test-long: export GORACE = atexit_sleep_ms=0
test: tools ## Run the test suite, or with the race detector only PACKAGES
	go test -race -vet=off -p 2 -timeout 45m $(PACKAGES)
	$(if $(filter file,$(origin PACKAGES)),go test -vet=off -p 2 -timeout 45m $(HEAVY))

# Most packages of test/ link the whole product, which costs seconds each even if
# all their tests are skipped.
test-short: PACKAGES = ./graph/... ./internal/... ./nodes/... ./schemas/...
test-short: ## Run the unit tests, which need no tool and no server
	go test -short -vet=off $(PACKAGES)

test-long: tools ## Run the longest packages with the race detector, and the scripts for which `test` has no room
	go test -tags=kustomize_disable_go_plugin_support,long -race -vet=off -p 2 -timeout 2h $(HEAVY)

test-real: build ## Run KUDO, ZooKeeper and Patroni in real containers, as root; REAL='-args -h' lists the settings
	go test -tags=kustomize_disable_go_plugin_support,real -vet=off -v -count=1 -timeout 3h ./test/real $(REAL)

chaos: ## Kill up and down at KILLS random instants, and check that every run converges
	go test -v -count=1 -timeout 60m ./test/chaos -build -environments 4 -kills $(KILLS) -seed $(SEED)

bench: build ## Measure speed beside Terragrunt and Helmfile; BENCH='-h' lists the settings
	@go run ./test/bench $(BENCH)

# golangci-lint's cache holds absolute paths, so what one checkout left there
# breaks //nolint in another.
lint: export GOLANGCI_LINT_CACHE ?= $(dir $(shell go env GOCACHE))golangci-lint-checkouts$(CURDIR)
lint: ## Check Go, CUE, Terraform and Python sources, and go.mod files
	set -e; tools=$$($(TOOLS) golangci-lint cue terraform ruff mypy moto); PATH="$$tools:$$PATH"; \
	golangci-lint run; \
	(cd test/tools/kudo-manager && golangci-lint run); \
	cue fmt --check --files $(call files,*.cue); \
	CHECKPOINT_DISABLE=1 terraform fmt -check -diff -recursive examples; \
	ruff check --no-cache .; \
	ruff format --no-cache --check $(call files,*.py); \
	mypy --cache-dir=/dev/null --check-untyped-defs --python-executable=python3 $(call files,*.py)
	set -e; for module in $(MODULES); do GOTOOLCHAIN=auto go -C $$module mod tidy -diff; done

fmt: ## Format those sources
	set -e; tools=$$($(TOOLS) cue terraform ruff); PATH="$$tools:$$PATH"; \
	gofmt -w $(call files,*.go); \
	cue fmt --files $(call files,*.cue); \
	CHECKPOINT_DISABLE=1 terraform fmt -recursive examples; \
	ruff format --no-cache $(call files,*.py)

docs: ## Regenerate docs/reference, the README's picture and the masker's vocabulary
	go test ./internal/redact -run TestVocabulary -update
	go run ./internal/refdoc/gen
	go run ./cmd/orchestrate graph examples/kafka/env.cue -o docs/images/kafka.svg

clean: ## Remove bin/ and dist/
	rm -rf bin dist

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' Makefile
