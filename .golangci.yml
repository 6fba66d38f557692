version: "2"

run:
  build-tags: [full]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, funlen, misspell, nilerr, nolintlint, revive, rowserrcheck, unconvert, unparam]
  settings:
    funlen: {lines: 80, statements: -1}
    depguard:
      rules:
        processes:
          files: ["!**/internal/proc/**", "!**/internal/testkit/**", "!**/bench/**", "!$test"]
          deny: [{pkg: os/exec, desc: only package proc starts processes}]
        sql:
          files: ["!**/internal/store/**", "!$test"]
          deny: [{pkg: database/sql, desc: only package store speaks SQL}]
        front-ends:
          files: ["!**/cmd/**", "!**/internal/cli/**", "!$test"]
          deny:
            - {pkg: github.com/belay-run/belay/internal/cli, desc: nothing below a front end imports one}
            - {pkg: github.com/belay-run/belay/internal/mcp, desc: nothing below a front end imports one}
            - {pkg: github.com/belay-run/belay/internal/hub, desc: nothing below a front end imports one}
        fleet:
          files: ["!**/internal/fleet/drivers/**", "!**/cmd/belay-fleet/**", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: only belay-fleet links Temporal}
            - {pkg: gocloud.dev, desc: only belay-fleet links the blob stores}
            - {pkg: github.com/belay-run/belay/internal/fleet/drivers, desc: only belay-fleet links it}
        config:
          files: ["**/internal/config/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/belay-run/belay/internal/agent$
            - github.com/belay-run/belay/internal/fault
            - github.com/belay-run/belay/internal/task$
            - github.com/belay-run/belay/internal/text
            - github.com/belay-run/belay/internal/transcript
            - github.com/belay-run/belay/internal/yamlfile
            - github.com/dustin/go-humanize
            - github.com/goccy/go-yaml
            - github.com/google/renameio/v2
        task:
          files: ["**/internal/task/**", "!$test"]
          list-mode: strict
          allow: [cmp$, fmt$, maps$, slices$, strconv$, strings$, time$, github.com/belay-run/belay/internal/fault$, github.com/belay-run/belay/internal/git/oid$]
        fleet-is-a-backend:
          files: ["!**/internal/fleet/**", "!**/internal/sandbox/backends/**", "!**/internal/cli/**", "!**/cmd/belay-fleet/**", "!$test"]
          deny: [{pkg: github.com/belay-run/belay/internal/fleet, desc: the fleet is reached through package backends}]
        use-cases:
          files: ["!**/internal/cli/**", "!**/internal/hub/**", "!**/internal/mcp/**", "!**/internal/api/**", "!**/internal/project/**", "!$test"]
          deny:
            - {pkg: github.com/belay-run/belay/internal/api$, desc: only a front end spells a command line}
            - {pkg: github.com/belay-run/belay/internal/project$, desc: only a front end opens a project}
            - {pkg: github.com/belay-run/belay/internal/app/, desc: only package project and the front ends know a use case}
        engine:
          files: ["!**/internal/cli/**", "!**/internal/app/**", "!**/internal/engine/**", "!$test"]
          deny: [{pkg: github.com/belay-run/belay/internal/engine, desc: nothing below the use cases imports the engine}]
        work:
          files: ["**/internal/work/**", "**/internal/executor/**", "**/internal/sandbox/**", "**/internal/fleet/**", "**/internal/agent/**", "**/donecheck/**"]
          deny: [{pkg: github.com/belay-run/belay/internal/store, desc: WORK has no database}]
  exclusions:
    rules:
      - {path: _test\.go, linters: [funlen]}

formatters:
  enable: [goimports]
  settings:
    goimports: {local-prefixes: [github.com/belay-run/belay]}

issues: {max-issues-per-linter: 0, max-same-issues: 0}
