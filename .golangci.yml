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
        work:
          files: ["**/internal/work/**", "**/internal/executor/**", "**/internal/fleet/**", "**/internal/agent/**", "**/donecheck/**"]
          deny: [{pkg: github.com/belay-run/belay/internal/store, desc: WORK has no database}]
  exclusions:
    rules:
      - {path: _test\.go, linters: [funlen]}

formatters:
  enable: [goimports]
  settings:
    goimports: {local-prefixes: [github.com/belay-run/belay]}

issues: {max-issues-per-linter: 0, max-same-issues: 0}
