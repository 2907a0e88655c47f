# The default matches the tag that the chart asks for.
VERSION ?= $(shell sed -n 's/^appVersion: *//p' charts/respread/Chart.yaml)
# Where releases go. Not from the environment, where packagers use this name.
DIST := dist
# Every build tag that hides files from a plain build, so that lint sees them.
LINT_TAGS := kind,release
# Pairs of Kubernetes and Helm: the oldest that will do and that conda-forge has, then the first with admission policies.
COMPAT ?= 1.29.4/3.14.4 1.30.3/3.19.0

# With one setting everywhere, the product, the e2e suite and lint share one build cache.
export CGO_ENABLED := 0
# The linter caches findings with their paths. In a cache that checkouts share, it looks for nolint comments in the wrong one.
export GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/lint-cache

# Lint runs go vet. Within go test it would analyse every library again.
GO_TEST := go test -vet=off
# These read so much bad input, or play so many moves, that they would take minutes under the race detector.
BULKY := TestAListCutAnywhereIsAnError|TestObjectsThatCostMoreThanTheirSizeAreRefused|TestEndlessInputIsRefused|TestARandomEventAtARandomStep|TestAfterEachRandomChange
RELEASE = cd e2e && go run ./cmd/release $@ -version '$(VERSION)' -platforms '$(PLATFORMS)' -out '$(abspath $(DIST))'

include e2e/slow.mk
empty :=
space := $(empty) $(empty)
# For go test's -skip: ^TestA|^TestB.
SLOW_PATTERN := $(subst $(space),|,$(addprefix ^,$(SLOW_TESTS)))
E2E_PACKAGES = $(shell go -C e2e list ./...)
QUICK_PACKAGES = $(filter-out $(addprefix %/e2e/,$(SLOW_PACKAGES)),$(E2E_PACKAGES))
# The longest suites start first, so that none is left to run alone at the end.
LONGEST_PACKAGES := ./scenarios ./faults

.NOTPARALLEL:
.PHONY: help build demo test test-all unit e2e e2e-all e2e-gate e2e-kind e2e-kind-short e2e-release compat differential drains landings scale-down soak bench picture lint image dist release clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "%-15s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/respread
	go build -ldflags '-X main.version=$(VERSION)' -o bin/respread ./cmd/respread

demo: ## Spread two co-located workloads on a local control plane
	@cd e2e && go run ./cmd/demo

test: unit e2e ## Run the unit tests and the quick e2e tests

test-all: unit e2e-all e2e-gate ## Run those, the slow e2e tests, and the scenarios with the gate

unit: ## Run the unit tests with the race detector, which needs a C compiler
	CGO_ENABLED=1 $(GO_TEST) -race -skip '$(BULKY)' ./...
	$(GO_TEST) -run '$(BULKY)' ./rebalance/internal/dump ./rebalance/internal/kept ./eviction

e2e: ## Run the tests that use a real control plane, apart from those in e2e/slow.mk
	cd e2e && $(GO_TEST) -count=1 -timeout=30m -skip '$(SLOW_PATTERN)' $(LONGEST_PACKAGES) $(QUICK_PACKAGES)

e2e-all: ## Run all the tests that use a real control plane
	cd e2e && $(GO_TEST) -count=1 -timeout=60m $(LONGEST_PACKAGES) ./...

e2e-gate: ## Run the scenarios again, steered with the gate
	cd e2e && $(GO_TEST) -count=1 -timeout=30m ./scenarios -gate

e2e-kind: ## Install the chart on kind and test it there; needs kind, and docker or podman; SKIP is go test's -skip
	cd e2e && $(GO_TEST) -count=1 -timeout=60m -tags kind -skip '$(SKIP)' -v ./kind

e2e-kind-short: ## Install the chart on kind, upgrade it and make a surge
	cd e2e && $(GO_TEST) -count=1 -timeout=30m -tags kind -run '^TestDeployment$$' -skip '$(SLOW_PATTERN)' -v ./kind

e2e-release: ## Make a release, and install and upgrade to it on kind; needs git's history too
	cd e2e && $(GO_TEST) -count=1 -timeout=60m -tags kind,release -run '^TestRelease$$' -skip '$(SKIP)' -v ./kind

compat: ## Run the scenario and chart suites on older Kubernetes and Helm; COMPAT=1.32.3/3.19.0 picks the versions
	cd e2e && for pair in $(COMPAT); do \
		echo "Kubernetes/Helm $$pair" && E2E_KUBERNETES=$${pair%/*} E2E_HELM=$${pair#*/} \
		$(GO_TEST) -count=1 -timeout=30m ./chart ./scenarios || exit; done

differential: ## Compare the fit check with the real scheduler on CLUSTERS random clusters, from SEED on
	cd e2e && $(GO_TEST) -count=1 -timeout=0 -v ./differential -long -clusters=$(or $(CLUSTERS),30) -seed=$(or $(SEED),1)

drains: ## Compare what-if with real drains of CLUSTERS random clusters, from SEED on
	cd e2e && $(GO_TEST) -count=1 -timeout=0 -v ./drains -run Random -clusters=$(or $(CLUSTERS),200) -seed=$(or $(SEED),1)

landings: ## Count where replacements land with taints and with the gate, on CLUSTERS random clusters, from SEED on
	cd e2e && $(GO_TEST) -count=1 -timeout=0 -v ./landings -nodes=400 -clusters=$(or $(CLUSTERS),40) -seed=$(or $(SEED),1)

scale-down: ## Scale down LAYOUTS random layouts, and play an autoscaler's day, with and without deletion costs, from SEED
	cd e2e && $(GO_TEST) -count=1 -timeout=0 -v ./scenarios -run 'RandomScaleDowns|AnAutoscalersDay' -layouts=$(or $(LAYOUTS),200) -scaling-seed=$(or $(SEED),1)

soak: ## Kill respread on both sides of each act of a move, and inject FAULTS random faults and EVENTS random events, and cut DRAINS drains short, from SEED
	cd e2e && $(GO_TEST) -count=1 -timeout=0 -v ./faults -run 'Kill|Soak' -both-sides -faults=$(or $(FAULTS),200) -events=$(or $(EVENTS),200) -drains=$(or $(DRAINS),40) -seed=$(or $(SEED),1)

bench: ## Measure memory and CPU; set NODES, ROWS, PEER (a descheduler), ETCD or BENCH_FLAGS (try -h)
	@cd e2e && go run ./cmd/bench -nodes=$(or $(NODES),1000) $(if $(ROWS),-rows='$(ROWS)') \
		-peer='$(abspath $(PEER))' -etcd='$(abspath $(ETCD))' $(BENCH_FLAGS)

picture: ## Draw docs/reference/audit.png, the audit's page for a sample cluster; needs chromium
	$(GO_TEST) -count=1 ./cmd/respread -run TestThePageInABrowser -picture='$(CURDIR)/docs/reference/audit.png'

lint: ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go vet -tags '$(LINT_TAGS)' ./...
	cd e2e && go vet -tags '$(LINT_TAGS)' ./...
	golangci-lint run --build-tags '$(LINT_TAGS)' ./...
	cd e2e && golangci-lint run --build-tags '$(LINT_TAGS)' ./...

image: ## Write image archives to dist/, or push with PUSH=REGISTRY/NAME; PLATFORMS=linux/amd64 builds only that
	$(RELEASE) -push '$(PUSH)'

dist: ## Write archives for Linux, macOS and Windows, and their checksums, to dist/
	$(RELEASE)

release: ## Write all that VERSION publishes to dist/, for the image IMAGE; PUSH=true pushes it and the chart; see docs/contributing/release.md
	$(RELEASE) -image '$(IMAGE)' -push '$(PUSH)' -charts '$(CHARTS)' -url '$(URL)'

clean: ## Remove bin/ and dist/
	rm -rf bin dist
