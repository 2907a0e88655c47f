version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - wastedassign
  exclusions:
    presets:
      - std-error-handling
    rules:
      # Each fact's one method is its sentence, which a comment could only repeat.
      - path: rebalance/internal/planner/fact/
        linters: [revive]
        text: "^exported:"
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
