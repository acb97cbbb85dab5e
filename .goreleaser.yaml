# docs/architecture.md says how to release.
version: 2
project_name: k3deck

before:
  hooks:
    - .ci/completions .completions

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w
      - -X github.com/k3deck/k3deck/tui/internal/cli.releaseVersion=v{{ .Version }}
      - -X github.com/k3deck/k3deck/tui/internal/cli.releaseCommit={{ .FullCommit }}
      - -X github.com/k3deck/k3deck/tui/internal/cli.releaseDate={{ .CommitDate }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    files:
      - LICENSE
      - README.md
      - docs/k3deck.schema.json
      - {src: .completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb]
    description: Installs and runs k3s clusters from an Ansible inventory
    homepage: https://github.com/k3deck/k3deck
    maintainer: The k3deck project
    license: Apache-2.0
    section: admin
    recommends: [ca-certificates]
    contents:
      - {src: .completions/k3deck.bash, dst: /usr/share/bash-completion/completions/k3deck}
      - {src: .completions/k3deck.zsh, dst: /usr/share/zsh/vendor-completions/_k3deck}
      - {src: .completions/k3deck.fish, dst: /usr/share/fish/vendor_completions.d/k3deck.fish}
      - {src: docs/k3deck.schema.json, dst: /usr/share/k3deck/k3deck.schema.json}
      - {src: LICENSE, dst: /usr/share/doc/k3deck/copyright}

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto
