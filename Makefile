GO ?= go
export CGO_ENABLED ?= 0

.PHONY: build test test-full test-versions soak lint tools docs bench

build: ## Build ./belay.
	$(GO) build -o belay ./cmd/belay

test: ## Run the tests. Those that need a missing tool are skipped, and named.
	@scripts/missing-tools
	$(GO) test -count=1 -timeout 18m ./...

test-full: tools ## Install every tool, run every test, with the race detector on the packages, and build belay-fleet for macOS.
	scripts/install-tools engines
	GOOS=darwin GOARCH=arm64 $(GO) build -o /dev/null ./cmd/belay-fleet
	CI=true CGO_ENABLED=1 $(GO) test -race -count=1 -timeout 60m -tags full ./...

test-versions: ## Run the stories on git 2.56, and as an ordinary user. ON="2.56:user 2.56:root 2.39:user" picks among those.
	GO=$(GO) scripts/test-versions $(ON)

KILLS ?= 1000
SEED ?= 1

soak: ## Run the crash sweep with KILLS random kills, whose seeds count up from SEED.
	$(GO) test ./soak -count=1 -timeout 0 -v -kills $(KILLS) -seed $(SEED)

lint: ## Run go vet, golangci-lint and actionlint, and build belay for macOS.
	scripts/install-tools lint actionlint
	$(GO) vet ./...
	$(GO) vet -tags crashpoints,full ./...
	.tools/bin/golangci-lint run ./...
	.tools/actionlint/bin/actionlint
	GOOS=darwin GOARCH=arm64 $(GO) build -o /dev/null ./cmd/belay

.PHONY: fuzz dist test-install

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

bench: ## Measure the speed and memory targets.
	$(GO) test ./bench -run '^$$' -bench . -benchtime 1x -timeout 60m
