GO ?= go
export CGO_ENABLED ?= 0

# These narrow make test, as in: make test PKG=./e2e RUN=TestDone/demo
PKG ?= ./...
RUN ?=
# The stories often wait for a process, so each core takes two at a time.
PARALLEL ?= $(shell echo $$((2 * $$(getconf _NPROCESSORS_ONLN))))
BUILT = $(CURDIR)/build/test

.PHONY: build test-programs test test-full test-reftable test-versions soak lint tools docs bench

build: ## Build ./belay.
	$(GO) build -o belay ./cmd/belay

test-programs: ## Build the belay and the belay-fleet that all the tests share.
	CGO_ENABLED=0 $(GO) build -tags crashpoints -o '$(BUILT)/' ./cmd/belay ./cmd/belay-fleet

test: test-programs ## Run the quick suite. Tests that need a missing tool are skipped, and named.
	@scripts/missing-tools
	BELAY_TEST_BUILT='$(BUILT)' $(GO) test -count=1 -timeout 18m -parallel $(PARALLEL) -run '$(value RUN)' $(PKG)

test-full: tools test-programs ## Install every tool, build belay-fleet for macOS, run every test with the race detector, and then make test-reftable.
	scripts/install-tools engines
	GOOS=darwin GOARCH=arm64 $(GO) build -o /dev/null ./cmd/belay-fleet
	BELAY_TEST_BUILT='$(BUILT)' CI=true CGO_ENABLED=1 $(GO) test -race -count=1 -timeout 90m -tags full ./...
	$(GO) test -count=1 -timeout 90m ./internal/undo -run AnySequence -sequences 5000
	CI=true $(MAKE) test-reftable

test-reftable: test-programs ## Run the stories and the packages that are about git on git 2.56, with reftable.
	BELAY_TEST_BUILT='$(BUILT)' GO=$(GO) scripts/test-reftable
	BELAY_TEST_BUILT='$(BUILT)' GO=$(GO) scripts/test-reftable ./soak -run '^Test(Merges|Verdict)'

test-versions: ## Run the stories on git 2.56, and as an ordinary user. ON="2.56:user 2.56:root 2.39:user" picks among those.
	GO=$(GO) scripts/test-versions $(ON)
	GO=$(GO) PACKAGES=./soak scripts/test-versions $(ON)

KILLS ?= 1000
SEED ?= 1

soak: ## Run the crash sweep with KILLS random kills, whose seeds count up from SEED.
	$(GO) test ./soak -tags full -count=1 -timeout 0 -v -kills $(KILLS) -seed $(SEED)

lint: ## Run go vet, golangci-lint and actionlint, and build belay for macOS.
	scripts/install-tools lint actionlint
	$(GO) vet ./...
	$(GO) vet -tags crashpoints,full ./...
	.tools/bin/golangci-lint run ./...
	.tools/actionlint/bin/actionlint .github/workflows/*.yaml docs/examples/watch.yaml
	GOOS=darwin GOARCH=arm64 $(GO) build -o /dev/null ./cmd/belay

.PHONY: recording fuzz dist test-install

fuzz: ## Fuzz each parser for FUZZTIME (30s). FUZZ=PATTERN picks targets, and FUZZJOBS=N bounds the processes.
	scripts/fuzz '$(FUZZ)'

dist: ## Build the archives, the .deb packages and their checksums into dist/, and publish nothing.
	scripts/install-tools goreleaser
	.tools/goreleaser/bin/goreleaser release --snapshot --clean

test-install: ## Install from an archive, from the .deb and with go install, and run the demo with each.
	scripts/install-tools goreleaser
	CI=true $(GO) test -count=1 -timeout 40m -tags full ./e2e/install

tools: ## Install the pinned agent CLIs, servers and linter into .tools/.
	scripts/install-tools all

docs: ## Regenerate the reference pages.
	$(GO) test ./docs -update

recording: build ## Record belay demo for the README.
	scripts/install-tools recorder
	scripts/record-demo

bench: ## Measure the speed and memory targets.
	$(GO) test ./bench -run '^$$' -bench . -benchtime 1x -timeout 60m
