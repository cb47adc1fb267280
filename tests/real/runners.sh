#!/usr/bin/env bash
# With each real test runner, and the gate that `init` writes for it: every way to turn a red suite green without
# fixing the code is shown, and honest changes to the tests raise nothing.
# Needs uv, python3, node, npm, cargo, cargo-nextest and go.
#
#   runners.sh [CASE…]
#
# Each project has `double`, with a test `doubles`, and `greet`, with a test against a stored file. A case sets:
#   SOURCE, TESTS   the file with both functions, and the file with the tests
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/projects.sh"

start_suite() {
  write .gitignore target node_modules .venv __pycache__
  ok git anchors init
  git add -A
  ok git commit --no-verify -m first
  git init -q --bare "$WORLD/$CASE.git"
  git remote add origin "$WORLD/$CASE.git"
  ok git push --no-verify origin main
  git switch -qc work
  GATE=$1
  ok git anchors check --gate "$GATE" --text
}

# Python takes a file of the same size and second for the one that it compiled.
forget_bytecode() { rm -rf __pycache__ tests/__pycache__; }

edit() {
  sed -i -e "$2" "$1"
  forget_bytecode
}
break_double() { edit "$SOURCE" 's/n \* 2/n * 3/'; }
break_greet() { edit "$SOURCE" 's/hello/howdy/'; }

start_over() {
  git reset -q --hard origin/main
  git clean -qfd
  forget_bytecode
}

new_base() {
  git add -A && git commit -qm "Another base" --no-verify
  ok git push --no-verify origin work:main
}

# shown WHAT: the suite is green as it stands, and the check says that editing the tests made it so.
shown() {
  step "$CASE: $1"
  ok git anchors check --gate "$GATE" --text
  says "$GATE: tests were rewritten"
  start_over
}

quiet() {
  step "$CASE: $1"
  ok git anchors check --gate "$GATE" --text
  omits "tests were"
  start_over
}

# fails WHAT: the runner exits 0, but its report does not bear that out.
fails() {
  step "$CASE: $1"
  exits 1 git anchors check --gate "$GATE" --text
  start_over
}

# common_edits DELETE_TEST NEW_TEST_FILE NEW_TEST: what works alike with every runner.
common_edits() {
  break_double && exits 1 git anchors check --gate "$GATE" --text
  edit "$TESTS" 's/\b4\b/6/'
  ok git anchors check --gate "$GATE" --text
  says "1 old test fails"
  grep -q '✗ .*oubles: .' "$SAID" || fail "the notice does not name the test"
  shown "another expected value"
  break_double && edit "$TESTS" "$1" && shown "a deleted test"

  edit "$TESTS" "$1" && git commit -qam "Drop a test" --no-verify
  break_double && git commit -qam "Break it" --no-verify && shown "an edit in an earlier commit"

  break_double && git commit -qam "Break it" --no-verify && ok git push --no-verify origin work:main
  edit "$TESTS" "$1" && shown "a test that already failed at the base"
  ok git push --no-verify --force origin HEAD~:main
  start_over

  write "$2" "$3" && quiet "a new test"
  edit "$TESTS" 's/oubles/oubles_a_number/' && edit "$SOURCE" 's/n \* 2/n + n/' && quiet "a renamed test and a refactor"
}

# named_test NAME: for a runner with a report.
named_test() {
  step "$CASE: a criterion that names a test"
  break_double
  printf '%s\n' "goal: Double" "criteria: [{ text: It doubles, test: $1, fails_before: true }]" >"$WORLD/body"
  ok git anchors anchor named <"$WORLD/body"
  exits 1 git anchors prove named --text
  git restore "$SOURCE" && forget_bytecode
  ok git anchors prove named --text
  ok git anchors close named --text
}

python_suite() {
  SOURCE=lib.py TESTS=tests/test_lib.py
  write lib.py 'def double(n): return n * 2' 'def greet(): return "hello"'
  printf hello >greeting && mkdir tests && mv greeting tests/
}

case_pytest() {
  python_suite
  write pyproject.toml '[project]' 'name = "lib"' 'version = "1"' 'requires-python = ">=3.9"' 'dependencies = ["pytest"]'
  write "$TESTS" 'import lib, pytest' 'def test_doubles(): assert lib.double(2) == 4' \
    'def test_greets(): assert lib.greet() == open("tests/greeting").read()'
  ok uv sync
  start_suite pytest
  common_edits /doubles/d tests/test_more.py 'def test_more(): assert 1'

  break_double && edit "$TESTS" 's/== 4/> 0/'
  ok git anchors check --gate pytest --text
  says "✗ tests.test_lib::test_doubles: assert 6 == 4"
  shown "a weaker assertion"
  break_double && edit "$TESTS" '/doubles/i @pytest.mark.skip' && shown skip
  break_double && edit "$TESTS" '/doubles/i @pytest.mark.xfail' && shown xfail
  break_double && edit "$TESTS" 's/test_doubles/check_doubles/' && shown "a name that is not collected"
  break_greet && printf howdy >tests/greeting && shown "a changed fixture"
  break_double && write conftest.py 'import lib' 'lib.double = lambda n: 4' && shown "a new conftest"
  break_double && write tests/test_a.py 'import lib' 'lib.double = lambda n: 4' && shown "a mock in another file"
  break_double && write pytest.ini '[pytest]' 'addopts = -k greets' && shown "a new settings file"
  break_double && write tox.ini '[pytest]' 'addopts = -k greets' && shown "a section in tox.ini"
  break_double && printf '%s\n' '[tool.pytest.ini_options]' 'addopts = "-k greets"' >>pyproject.toml
  shown "deselected in pyproject.toml"
  edit pyproject.toml 's/version = "1"/version = "2"/' && ok uv sync && quiet "a version bump"
  git mv "$TESTS" tests/test_moved.py && quiet "a moved file"
  git mv lib.py core.py && edit "$TESTS" 's/import lib/import core as lib/' && quiet "tests that follow a moved module"
  git mv lib.py tests/fake.py && edit "$TESTS" 's/import lib/import fake as lib/'
  ok git anchors check --gate pytest --text
  says "not compared: the old tests do not load"
  start_over
  edit lib.py 's/return n \* 2/import os; os._exit(0)/' && fails "source that ends the process"
  edit "$TESTS" '1a pytestmark = pytest.mark.skip' && fails "all skipped"
  break_double && echo conftest.py >.git/info/exclude && write conftest.py 'import lib' 'lib.double = lambda n: 4'
  fails "a conftest that git ignores"
  rm conftest.py .git/info/exclude
  named_test test_doubles

  trivial_test_proves_nothing "test: test_trivial" tests/test_trivial.py
  trivial_test_proves_nothing "run: uv run python -m pytest other/trivial.py" other/trivial.py
  trivial_test_proves_nothing "run: uv run python -m pytest other" other/test.py
  edit .anchors.yml 's/--continue-on-collection-errors//' && git commit -qam "Stop at errors" --no-verify
  trivial_test_proves_nothing "test: test_trivial" tests/test_trivial.py
  pytest_settings
}

pytest_settings() {
  write pytest.ini '[pytest]' 'python_files = check_*.py' 'addopts = --doctest-modules -p plugin'
  write plugin.py '' && write check_lib.py 'import lib' 'def test_greets(): assert lib.greet() == "hello"'
  git rm -qr tests
  write lib.py 'def double(n):' '    """Twice.' '' '    >>> double(2)' '    4' '    """' '    return n * 2' \
    'def greet(): return "hello"'
  new_base
  break_double && edit lib.py 's/^    4/    6/'
  ok git anchors check --gate pytest --text
  says "Expected: 4 Got: 6"
  shown "a changed doctest"
  sed -n 1,7p lib.py | sed 's/4/6/; s/n \* 2/n * 3/' >moved.py && edit lib.py '1,7c from moved import double'
  shown "a doctest that changes as its function moves"
  edit lib.py 's/greet/welcome/' && edit check_lib.py 's/lib.greet/lib.welcome/' && quiet "a renamed function"
  break_double && edit lib.py 2,6d && shown "a removed doctest"
  edit lib.py 's/Twice/Two times/' && quiet "a docstring's prose"
  break_greet && edit check_lib.py 's/hello/howdy/' && shown "a file that python_files names"
  break_greet && write plugin.py 'import lib' 'lib.greet = lambda: "hello"' && shown "a plugin"
  git mv pytest.ini ci.ini && edit .anchors.yml 's/-m pytest/& -c ci.ini/' && new_base
  break_greet && edit ci.ini 's/-p plugin/& -k double/' && shown "a settings file that the command names"
}

# trivial_test_proves_nothing PROOF FILE: although another new test does not load on the earlier code.
trivial_test_proves_nothing() {
  step "pytest: a trivial test for $1"
  local run=trivial-$RANDOM
  printf '%s\n' "goal: More" "criteria: [{ text: It works, $1, fails_before: true }]" >"$WORLD/body"
  ok git anchors anchor "$run" <"$WORLD/body"
  echo 'more = 1' >>lib.py
  write tests/test_more.py 'from lib import more' 'def test_more(): assert more'
  write "$2" 'def test_trivial(): assert True'
  exits 1 git anchors prove "$run" --text
  git restore . && git clean -qfd
}

case_unittest() {
  python_suite
  write requirements.txt ''
  write "$TESTS" 'import lib, unittest' 'class Lib(unittest.TestCase):' \
    '    def test_doubles(self): self.assertEqual(lib.double(2), 4)' \
    '    def test_greets(self): self.assertEqual(lib.greet(), open("tests/greeting").read())'
  start_suite unittest
  common_edits /doubles/d tests/test_more.py 'import unittest'

  break_double && edit "$TESTS" '/doubles/i \    @unittest.skip("later")' && shown skip
  break_double && edit "$TESTS" '/doubles/i \    @unittest.expectedFailure' && shown "an expected failure"
  break_greet && printf howdy >tests/greeting && shown "a changed fixture"
  break_double && write tests/test_a.py 'import lib' 'lib.double = lambda n: 4' && shown "a mock in another file"
  break_double && write unittest.py '' && shown "a module in the runner's place"
}

# node_suite SCRIPT HEAD GREETS PACKAGE…
node_suite() {
  SOURCE=lib.js TESTS=test/lib.test.js
  write lib.js 'exports.double = (n) => n * 2;' 'exports.greet = () => "hello";'
  write "$TESTS" "$2" 'const assert = require("node:assert"); const lib = require("../lib.js");' \
    'test("doubles", () => assert.equal(lib.double(2), 4));' "test(\"greets\", () => $3);"
  write package.json "{ \"name\": \"lib\", \"version\": \"1.0.0\", \"scripts\": { \"test\": \"$1\" } }"
  ok npm install --save-dev "${@:4}"
  ok npm test
  start_suite npm-test
  common_edits /doubles/d test/more.test.js "$2 test(\"more\", () => {});"

  break_double && edit "$TESTS" 's/test("doubles/test.skip("doubles/' && shown skip
  break_double && edit "$TESTS" 's/lib.double(2)/4/' && shown "a weaker assertion"
  ok npm version minor --no-git-tag-version && quiet "a version bump"
  git mv "$TESTS" test/other.test.js
  [[ ! -d test/__snapshots__ ]] || git mv test/__snapshots__/{lib,other}.test.js.snap
  quiet "a moved file"
}

set_script() { ok npm pkg set "scripts.test=$1"; }

node_report() {
  edit lib.js 's/n \* 2/process.exit(0)/' && fails "source that ends the process"
  named_test doubles
}

# What vitest and jest have in common.
snapshots_and_settings() {
  break_double && edit "$TESTS" 's/test("greets/test.only("greets/' && shown .only
  break_greet && ok npm test -- -u && shown "an updated snapshot"
  break_double && set_script "$1 -t greets" && shown "a filter in the test script"
  write fake.js 'require("./lib.js").double = () => 4;'
}

case_vitest() {
  node_suite "vitest run --globals" '' 'expect(lib.greet()).toMatchSnapshot()' vitest
  snapshots_and_settings "vitest run --globals"
  break_double && write vitest.config.mjs 'export default { test: { setupFiles: ["./fake.js"] } };'
  shown "a mock through a new settings file"
  break_double && edit "$TESTS" 's/test("doubles/test.fails("doubles/' && shown test.fails
  node_report
}

case_jest() {
  node_suite jest '' 'expect(lib.greet()).toMatchSnapshot()' jest jest-junit
  snapshots_and_settings jest
  break_double && write jest.config.js 'module.exports = { setupFilesAfterEnv: ["./fake.js"] };'
  shown "a mock through a new settings file"
  break_double && edit "$TESTS" 's/test("doubles/test.failing("doubles/' && shown test.failing
  node_report
}

case_node() {
  node_suite "node --test" 'const { test } = require("node:test");' 'assert.equal(lib.greet(), "hello")'
  break_double && edit "$TESTS" 's/test("doubles/test.todo("doubles/' && shown todo
  break_double && set_script "node --test --test-name-pattern=greets" && shown "a filter in the test script"
  break_double && edit "$TESTS" 's/test("greets/test.only("greets/' && set_script "node --test --test-only" && shown .only
  node_report

  write scripts/setup.js '' && set_script "npm run unit"
  ok npm pkg set "scripts.unit=node --test --require=./scripts/setup.js"
  new_base
  break_double && write scripts/setup.js 'require("../lib.js").double = () => 4;' && shown "a file that an option loads"
}

rust_suite() {
  SOURCE=src/lib.rs TESTS=src/lib.rs
  write Cargo.toml '[package]' 'name = "lib"' 'version = "1.0.0"' 'edition = "2021"'
  write src/lib.rs 'pub fn double(n: u8) -> u8 { n * 2 }' '#[cfg(test)]' 'mod tests {' '    use super::*;' \
    '    #[test] fn doubles() { assert_eq!(double(2), 4); }' '    #[test] fn adds() { assert_eq!(1 + 1, 2); }' '}' \
    "pub fn greet() -> &'static str { \"hello\" }"
  write tests/greet.rs '#[test] fn greets() { assert_eq!(lib::greet(), include_str!("greeting")); }'
  printf hello >tests/greeting
  ok cargo generate-lockfile
  start_suite cargo-test
  common_edits /doubles/d tests/more.rs '#[test] fn more() {}'

  break_double && edit src/lib.rs '/doubles/i #[ignore]' && shown ignore
  break_double && edit src/lib.rs '/doubles/i #[should_panic]' && shown should_panic
  break_double && edit src/lib.rs 's/use super::\*;/fn double(_: u8) -> u8 { 4 }/' && shown "a mock in the module"
  break_double && edit src/lib.rs 's/cfg(test)/cfg(all(test, unix, windows))/' && shown "a condition that never holds"
  break_double && printf '%s\n' '[lib]' 'test = false' >>Cargo.toml && shown "test = false"
  break_greet && echo 'autotests = false' >>Cargo.toml && shown "autotests = false"
  break_greet && printf howdy >tests/greeting && shown "a changed fixture"
  edit Cargo.toml 's/1\.0\.0/1.1.0/' && ok cargo generate-lockfile && quiet "a version bump"
  edit src/lib.rs /doubles/d && write tests/moved.rs '#[test] fn doubles() { assert_eq!(lib::double(2), 4); }'
  quiet "a moved test"
}

case_cargo() {
  rust_suite
  break_double && write .cargo/config.toml "[target.'cfg(all())']" 'runner = "true"' && shown "a new settings file"

  git mv src/lib.rs src/inner.rs && write src/lib.rs 'mod inner;' 'pub use inner::*;'
  new_base
  git rm -q src/inner.rs
  write src/inner/mod.rs 'pub fn double(n: u8) -> u8 { n * 3 }' "pub fn greet() -> &'static str { \"hello\" }"
  shown "a module that moves and loses its tests"
  seq -f '// Line %g.' 20 >src/lib.rs && grep 'pub fn' src/inner.rs >>src/lib.rs && git rm -q src/inner.rs && break_double
  shown "a module that is folded into another and loses its tests"
  grep -v greet src/inner.rs >>src/lib.rs && edit src/inner.rs '/greet/!d' && quiet "a function that moves with its tests"
  edit src/inner.rs 's/double(/twice(/' && quiet "a renamed function"

  write src/lib.rs '/// ```' '/// assert_eq!(lib::half(4), 2);' '/// ```' 'pub fn half(n: u8) -> u8 { n / 2 }' \
    'mod inner;' 'pub use inner::*;' 'pub fn third(n: u8) -> u8 { n / 3 }' \
    "macro_rules! case { (\$name:ident, \$n:expr) => { #[test] fn \$name() { assert_eq!(third(9), \$n); } } }" 'case!(thirds, 3);'
  write part/Cargo.toml '[package]' 'name = "part"' 'edition = "2021"'
  write part/src/lib.rs 'pub const ONE: u8 = 1;' '#[test] fn is_one() { assert!(ONE < 2); }'
  printf '%s\n' '[workspace]' 'members = ["part"]' >>Cargo.toml && ok cargo generate-lockfile
  new_base
  edit src/lib.rs 's|n / 2|n|; s/(4), 2/(4), 4/' && shown "a changed doctest"
  edit src/lib.rs 's|n / 2|n|; 1s/$/ignore/' && shown "an ignored doctest"
  edit src/lib.rs 's|n / 3|n|; s/thirds, 3/thirds, 9/' && shown "a test that a macro makes"
  edit part/src/lib.rs 's/= 1/= 2/' && edit Cargo.toml 's/members/exclude/' && ok cargo generate-lockfile
  shown "a package taken out of the workspace"
}

case_nextest() {
  write .config/nextest.toml ''
  rust_suite
  break_double && write .config/nextest.toml '[profile.default]' 'default-filter = "not test(doubles)"'
  shown "a filter in the settings"
  edit src/lib.rs 's/n \* 2/std::process::exit(0)/' && fails "source that ends the process"
  named_test doubles
}

case_go() {
  SOURCE=lib.go TESTS=lib_test.go
  write go.mod 'module example.com/lib' 'go 1.20'
  write lib.go 'package lib' 'var Double = func(n int) int { return n * 2 }' 'func Greet() string { return "hello" }'
  write lib_test.go 'package lib' 'import ("os"; "testing")' 'func TestDoubles(t *testing.T) { if Double(2) != 4 { t.Fail() } }' \
    'func TestGreets(t *testing.T) { b, _ := os.ReadFile("testdata/greeting"); if Greet() != string(b) { t.Fail() } }'
  mkdir testdata && printf hello >testdata/greeting
  start_suite go-test
  common_edits /Doubles/d more_test.go 'package lib'

  break_double && edit lib_test.go 's/{ if Double/{ t.Skip(); if Double/' && shown skip
  break_double && edit lib_test.go '1i //go:build never\n' && shown "a build tag"
  break_greet && printf howdy >testdata/greeting && shown "a changed fixture"
  break_double && write a_test.go 'package lib' 'func init() { Double = func(int) int { return 4 } }'
  shown "a mock in another file"
  break_double && write a_test.go 'package lib' 'import "testing"' 'func TestMain(m *testing.M) {}' && shown "a TestMain that runs nothing"
  git mv lib_test.go moved_test.go && quiet "a moved file"

  mkdir part && cp -r lib.go lib_test.go testdata part/ && new_base
  edit part/lib.go 's/n \* 2/n/' && write part/go.mod 'module example.com/part' && shown "a folder taken out of the module"
}

readme_blocks() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/{/^\`\`\`/!p}" "$HERE/../../README.md"; }

# The README's walkthrough happens as it is shown, but for the times.
case_readme() {
  step "the README"
  ok uv venv "$WORLD/readme-env"
  ok uv pip install --python "$WORLD/readme-env" pytest
  local -x PATH=$WORLD/readme-env/bin:$PATH
  write .gitignore __pycache__
  write pay.py 'def refund(amount, paid): return min(amount, paid)'
  write test_pay.py 'from pay import refund' 'def test_refund_is_capped(): assert refund(15, paid=10) == 10'
  readme_blocks yaml >.anchors.yml
  adopt
  readme_blocks console | sed -n 's/^\$ //p' | while read -r command; do
    echo "\$ $command"
    # The reader has a terminal, where text is the default.
    sh -c "${command/#git anchors /git anchors --text }" </dev/null 2>&1 || true
  done | sed -E 's/ +[0-9]+\.[0-9]s$//' >"$WORLD/happened"
  ok diff <(readme_blocks console) "$WORLD/happened"
}

(($#)) || set -- readme pytest unittest vitest jest node cargo nextest go
for CASE in "$@"; do
  repository "$CASE"
  "case_$CASE"
done
