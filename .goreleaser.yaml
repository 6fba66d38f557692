version: 2
project_name: belay

before:
  hooks:
    - rm -rf build/manual
    - sh -c 'SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) go run ./internal/cmd/manual build/manual'

builds:
  - &build
    id: belay
    main: ./cmd/belay
    binary: belay
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=true]
    ldflags: ["-s -w -X github.com/belay-run/belay/internal/version.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: belay-fleet
    main: ./cmd/belay-fleet
    binary: belay-fleet

archives:
  - formats: [tar.gz]
    name_template: "belay_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files:
      - LICENSE
      - README.md
      - docs/*.md
      - docs/*.png
      - docs/*.svg
      - docs/examples/*
      - SECURITY.md
      - CHANGELOG.md
      - {src: build/manual/man/*, dst: man/man1, strip_parent: true}
      - {src: build/manual/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The belay project
    section: devel
    license: Apache-2.0
    description: |-
      Run coding agents on a git repository, unattended
      A task is done only when git says so, pushes wait for a review, and no work
      is lost.
    dependencies: ["git (>= 1:2.39)"]
    suggests: [bubblewrap, git-lfs, podman]
    mtime: "{{ .CommitDate }}"
    contents:
      - {src: LICENSE, dst: /usr/share/doc/belay/copyright}
      - {src: build/manual/man/*, dst: /usr/share/man/man1/}
      - {src: build/manual/completions/belay.bash, dst: /usr/share/bash-completion/completions/belay}
      - {src: build/manual/completions/_belay, dst: /usr/share/zsh/vendor-completions/_belay}
      - {src: build/manual/completions/belay.fish, dst: /usr/share/fish/vendor_completions.d/belay.fish}

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto
