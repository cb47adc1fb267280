gates:
  - name: fmt
    layer: letter
    paths: "*.rs"
    run: cargo fmt --check
    fix: cargo fmt
  - name: no-conflict-markers
    layer: letter
    count: '^(<{7}|>{7}) '
    max: 0
  - name: no-ignored-tests
    layer: letter
    paths: "*.rs"
    forbid: '^\s*#\[ignore'
  - name: keep-tests
    layer: letter
    paths: "*.rs"
    count: '^\s*#\[test\]'
    min: base
  - name: released-ledgers
    layer: letter
    untouched: tests/cli/fixtures/format-1.export
  - name: tests
    layer: letter
    run: cargo test
    stages: [ci]
