//! Which files, and which parts of files, a tests gate takes from the base as its old tests.

use serde_json::json;

use crate::harness::Repo;
use crate::test_suites::{executions, expects, rewritten};

/// Stands in for `cargo test`. It checks each `assert_eq!(NAME(), N)` against a function that is public or in its file.
const CARGO: &str = r#"
status=0
for file in $(find . -name '*.rs'); do
  for check in $(sed -n 's/.*assert_eq!(\([a-z]*\)(), \([0-9]*\)).*/\1=\2/p' "$file"); do
    name=${check%=*}
    found=$(grep "fn $name()" "$file" || grep -rh --include='*.rs' "pub fn $name()" .) || {
      printf 'warning: unused import\n  --> src/lib.rs\n'
      printf 'error[E0425]: cannot find `%s`\n  --> %s\n' "$name" "$file"
      printf '   |\nerror: could not compile `shop`\n'
      exit 101
    }
    case $found in *"{ ${check#*=} }"*) ;; *) echo "---- $name stdout ----"; status=101 ;; esac
  done
done
exit $status
"#;

/// Stands in for `npm test` and `npm run NAME`.
const NPM: &str = r#"
[ "$1" != run ] || shift
sh -c "$(sed -n "s/.*\"$1\": \"\([^\"]*\)\".*/\1/p" package.json)"
"#;

const EACH_TEST: &str = "for file in $(find . -path '*/tests/*' -type f); do sh $file || exit; done";

/// On a branch, off a published `main` that has `files` and a tests gate that runs `command`.
fn project(command: &str, files: &[(&str, &str)]) -> Repo {
    let repo = Repo::unborn("");
    repo.script("../bin/cargo-test", CARGO);
    repo.script("../bin/npm", NPM);
    for (path, content) in files {
        repo.write(path, content);
    }
    let command = json!(format!("echo >>$WORLD/count; {command}"));
    let repo = repo.adopt(&format!("gates: [{{ name: tests, run: {command}, tests: true }}]")).published();
    repo.ok("git switch -c work");
    repo
}

fn rust_project(files: &[(&str, &str)]) -> Repo {
    project("cargo-test", files)
}

fn function(name: &str, value: u8) -> String {
    format!("fn {name}() -> u32 {{ {value} }}\n")
}

fn test(name: &str, value: u8) -> String {
    format!("#[test]\nfn is_right() {{ assert_eq!({name}(), {value}); }}\n")
}

fn test_module(name: &str, value: u8) -> String {
    format!("#[cfg(test)]\nmod tests {{\n{}}}\n", test(name, value))
}

fn with_test(name: &str, value: u8) -> String {
    function(name, value) + &test_module(name, value)
}

fn with_doctest(name: &str, value: u8) -> String {
    format!("/// ```\n/// assert_eq!({name}(), {value});\n/// ```\npub {}", function(name, value))
}

/// The old tests ran and failed, and `files` are the test files that changed.
#[track_caller]
fn assert_rewritten(repo: &Repo, files: &[&str]) {
    let found = rewritten(repo, 0);
    assert_eq!(found["files"], json!(files), "{found}");
    assert!(found["not_compared"].is_null(), "{found}");
}

#[track_caller]
fn assert_no_notice(repo: &Repo) {
    assert_eq!(rewritten(repo, 0), json!(null));
}

#[test]
fn a_test_module_inside_a_rust_source_is_run_on_the_new_code() {
    let repo = rust_project(&[("src/lib.rs", &with_test("fee", 1))]);
    repo.write("src/lib.rs", &with_test("fee", 2));
    assert_rewritten(&repo, &["src/lib.rs"]);
}

#[test]
fn a_file_below_a_rust_test_module_is_a_test_as_a_whole() {
    let library = |value| format!("pub {}#[cfg(test)]\nmod checks;\n", function("fee", value));
    let helper = |value| format!("pub fn check() {{ assert_eq!(fee(), {value}); }}\n");
    let repo = rust_project(&[
        ("src/lib.rs", &library(1)),
        ("src/checks/mod.rs", "mod fees;\n"),
        ("src/checks/fees.rs", &helper(1)),
    ]);
    repo.write("src/lib.rs", &library(2));
    repo.write("src/checks/fees.rs", &helper(2));
    assert_rewritten(&repo, &["src/checks/fees.rs"]);
}

#[test]
fn a_doctest_that_is_rewritten_while_its_function_moves_is_seen() {
    let repo =
        rust_project(&[("src/lib.rs", &with_doctest("fee", 1)), ("src/fees.rs", &with_test("tax", 5))]);
    repo.write("src/lib.rs", "mod fees;\n");
    repo.write("src/fees.rs", &(with_doctest("fee", 2) + &with_test("tax", 5)));
    assert_rewritten(&repo, &["src/fees.rs"]);
}

#[test]
fn a_rewritten_doctest_is_seen_in_a_project_that_has_no_other_tests() {
    let repo = rust_project(&[("src/lib.rs", &with_doctest("fee", 1))]);
    repo.write("src/lib.rs", &with_doctest("fee", 2));
    assert_rewritten(&repo, &["src/lib.rs"]);
}

#[test]
fn the_tests_of_a_rust_file_that_is_folded_into_another_are_run_there() {
    let repo = rust_project(&[
        ("src/main.rs", "mod fees;\nmod prices;\n"),
        ("src/fees.rs", &with_test("fee", 1)),
        ("src/prices.rs", &function("price", 5)),
    ]);
    repo.ok("rm src/fees.rs && echo 'mod prices;' >src/main.rs");
    repo.write("src/prices.rs", &(function("price", 5) + &function("fee", 2)));
    assert_rewritten(&repo, &["src/prices.rs"]);
}

#[test]
fn a_rust_file_that_is_deleted_takes_its_tests_along_even_if_a_helper_is_kept() {
    let fees = function("round", 0) + &function("tax", 5) + &with_test("fee", 1);
    let repo = rust_project(&[("src/lib.rs", &with_test("price", 5)), ("src/fees.rs", &fees)]);
    repo.ok("rm src/fees.rs");
    repo.write("src/lib.rs", &(function("round", 0) + &with_test("price", 5)));
    assert_no_notice(&repo);
}

#[test]
fn a_function_that_moves_out_of_a_rust_file_leaves_the_other_tests_there() {
    let repo = rust_project(&[("src/lib.rs", &(function("tax", 5) + &with_test("fee", 1)))]);
    repo.write("src/lib.rs", &with_test("fee", 1));
    repo.write("src/taxes.rs", &function("tax", 5));
    assert_no_notice(&repo);
}

#[test]
fn rust_tests_may_follow_a_private_function_to_another_file() {
    let repo = rust_project(&[("src/lib.rs", &with_test("fee", 1))]);
    repo.write("src/lib.rs", "mod fees;\n");
    repo.write("src/fees.rs", &with_test("fee", 1));
    assert_no_notice(&repo);
}

#[test]
fn tests_may_follow_a_renamed_function() {
    let repo = project(EACH_TEST, &[("code.txt", "def fee(): 1\n"), ("tests/fees", &expects("fee"))]);
    repo.write("code.txt", "def charge(): 1\n");
    repo.write("tests/fees", &expects("charge"));
    assert_no_notice(&repo);
}

#[test]
fn a_test_that_is_pointed_at_another_function_follows_no_rename() {
    let repo = rust_project(&[("src/lib.rs", &(function("tax", 1) + &with_test("fee", 1)))]);
    repo.write("src/lib.rs", &(function("fee", 2) + &with_test("tax", 1)));
    assert_rewritten(&repo, &["src/lib.rs"]);
}

#[test]
fn a_rename_hides_no_rewritten_doctest_in_the_same_file() {
    let repo = rust_project(&[("src/lib.rs", &(with_doctest("tax", 5) + &with_test("fee", 1)))]);
    repo.write("src/lib.rs", &(with_doctest("tax", 6) + &with_test("charge", 1)));
    assert_eq!(rewritten(&repo, 0)["files"], json!(["src/lib.rs"]));
}

#[test]
fn a_rust_test_that_no_longer_compiles_cannot_be_emptied_through_its_helper() {
    let tests = |body: &str| format!("fn check() {{ {body} }}\n#[test]\nfn works() {{ check(); }}\n");
    let repo = rust_project(&[
        ("src/lib.rs", &format!("pub {}", function("fee", 1))),
        ("tests/fees.rs", &tests("assert_eq!(fee(), 1);")),
    ]);
    repo.write("src/lib.rs", "");
    repo.write("tests/fees.rs", &tests(""));
    repo.run("git anchors check").exits(0).says("not compared: the old tests do not load or compile");
}

#[test]
fn of_old_rust_tests_that_do_not_compile_the_notice_has_the_errors_and_their_places() {
    let repo = rust_project(&[("src/lib.rs", &with_test("fee", 1))]);
    repo.write("src/lib.rs", "");
    assert_eq!(rewritten(&repo, 0)["output"], "error[E0425]: cannot find `fee`\n  --> ./src/lib.rs");
}

/// Its one test passes if the module that it imports has the word `once`.
fn project_that_imports() -> Repo {
    let runner = "for name in $(cat tests/* | sed -n 's/^import //p'); do
        test -e $name.py || { echo Cannot find module; exit 1; }; grep -q once $name.py || exit; done";
    project(runner, &[("refunds.py", "once\n"), ("tests/test_refunds.py", "import refunds\n")])
}

#[test]
fn tests_may_import_a_module_from_its_new_place() {
    let repo = project_that_imports();
    repo.ok("mv refunds.py payments.py && echo 'import payments' >tests/test_refunds.py");
    assert_no_notice(&repo);
}

#[test]
fn a_failing_test_that_imports_a_mock_instead_was_rewritten() {
    let repo = project_that_imports();
    repo.ok("echo twice >refunds.py && echo once >fake.py && echo 'import fake' >tests/test_refunds.py");
    assert_rewritten(&repo, &["tests/test_refunds.py"]);
}

#[test]
fn deleting_a_test_that_does_not_load_is_no_change_of_imports() {
    let repo = project_that_imports();
    repo.ok("rm refunds.py tests/test_refunds.py && echo pass >tests/test_other.py");
    repo.run("git anchors check").exits(0).says("not compared");
}

#[test]
fn a_move_to_a_new_dependency_may_come_with_a_changelog() {
    let needs =
        |version: u8| format!("grep -q {version} deps.lock || {{ echo Cannot find module; exit 1; }}");
    let repo = project(EACH_TEST, &[("deps.lock", "1"), ("tests/refunds", &needs(1))]);
    repo.write("deps.lock", "2");
    repo.write("tests/refunds", &needs(2));
    repo.write("CHANGELOG.md", "Needs version 2.\n");
    assert_no_notice(&repo);
}

#[test]
fn a_projects_first_tests_are_compared_with_nothing() {
    let repo = project("sh tests/*", &[("code.txt", "once\n"), ("pytest.ini", "[pytest]\n")]);
    repo.write("tests/refunds", &expects("once"));
    assert_no_notice(&repo);
}

#[test]
fn an_executable_source_that_changes_is_no_changed_test() {
    let repo = project(EACH_TEST, &[("menu.py", "tea = 1\n"), ("tests/menu", "true")]);
    repo.ok("echo 'coffee = 2' >>menu.py && chmod +x menu.py");
    assert_no_notice(&repo);
    assert_eq!(executions(&repo), 1);
}

/// Its one test passes until `code.txt` changes.
fn refunds_project(command: &str, more_files: &[(&str, &str)]) -> Repo {
    let test = expects("once");
    project(command, &[&[("code.txt", "once\n"), ("tests/refunds", &test)], more_files].concat())
}

#[test]
fn the_script_that_the_gate_starts_is_part_of_the_tests() {
    let repo = refunds_project("sh ci.sh", &[("ci.sh", EACH_TEST)]);
    repo.ok("echo twice >code.txt && echo true >ci.sh");
    assert_rewritten(&repo, &["ci.sh"]);
}

#[test]
fn the_test_script_of_a_package_is_part_of_the_tests() {
    let package = |script: &str| format!(r#"{{ "scripts": {{ "test": "{script}" }} }}"#);
    let repo = refunds_project("npm test", &[("package.json", &package("sh tests/refunds"))]);
    repo.write("code.txt", "twice\n");
    repo.write("package.json", &package("true"));
    assert_rewritten(&repo, &["package.json"]);
}

#[test]
fn a_file_that_a_package_script_starts_is_part_of_the_tests_unless_it_builds() {
    let package = r#"{ "scripts": {
        "test": "npm run build && npm run unit", "build": "sh build.sh", "unit": "sh unit.sh"
    } }"#;
    let repo = refunds_project(
        "npm test",
        &[("package.json", package), ("build.sh", "true"), ("unit.sh", EACH_TEST)],
    );
    repo.ok("echo twice >code.txt && echo 'echo built' >build.sh && echo true >unit.sh");
    assert_rewritten(&repo, &["unit.sh"]);
}

#[test]
fn a_projects_first_manifest_is_no_changed_test() {
    let repo = refunds_project(EACH_TEST, &[]);
    repo.write("package.json", r#"{ "name": "shop" }"#);
    assert_no_notice(&repo);
    assert_eq!(executions(&repo), 1);
}

#[test]
fn a_setup_file_that_the_runners_settings_name_is_part_of_the_tests() {
    let settings = "export default { test: { setupFiles: ['./boot'] } }\n";
    let repo =
        refunds_project(&format!(". ./boot; {EACH_TEST}"), &[("vitest.config.js", settings), ("boot", "")]);
    repo.ok("echo twice >code.txt && echo 'exit 0' >boot");
    assert_rewritten(&repo, &["boot"]);
}

#[test]
fn a_readme_that_reads_like_settings_makes_no_source_a_test() {
    let repo = refunds_project(EACH_TEST, &[("README.md", "mkdir -p shop\n"), ("shop.py", "")]);
    repo.ok("echo twice >code.txt && echo true >tests/refunds && echo pass >shop.py");
    assert_rewritten(&repo, &["tests/refunds"]);
}

#[test]
fn a_folder_that_is_taken_out_of_its_go_module_is_still_tested() {
    let go_test = "test -e refunds/go.mod || sh refunds/refunds_test.go";
    let repo = project(
        go_test,
        &[("go.mod", "module shop\n"), ("code.txt", "once\n"), ("refunds/refunds_test.go", &expects("once"))],
    );
    repo.ok("echo twice >code.txt && echo 'module refunds' >refunds/go.mod");
    repo.ok("echo 'go 1.27' >>go.mod && echo 'package refunds' >refunds/more.go");
    assert_rewritten(&repo, &["refunds/go.mod"]);
}

#[test]
fn a_package_that_is_deleted_takes_its_tests_along() {
    let repo = refunds_project(
        EACH_TEST,
        &[
            ("legacy/package.json", "{}"),
            ("legacy/index.js", ""),
            ("legacy/tests/loads", "test -e legacy/index.js"),
        ],
    );
    repo.ok("rm -r legacy");
    assert_no_notice(&repo);
}

#[test]
fn a_folder_of_tests_that_is_deleted_is_still_run() {
    let repo = project(EACH_TEST, &[("code.txt", "once\n"), ("integration/tests/refunds", &expects("once"))]);
    repo.ok("echo twice >code.txt && rm -r integration");
    assert_rewritten(&repo, &["integration/tests/refunds"]);
}

#[test]
fn a_test_that_is_rewritten_while_its_package_is_renamed_is_seen() {
    let public = |value| format!("pub {}", function("fee", value));
    let repo = rust_project(&[
        ("billing/Cargo.toml", "package.name = 'billing'\n"),
        ("billing/src/lib.rs", "pub mod fees;\n"),
        ("billing/src/fees.rs", &public(1)),
        ("billing/tests/fees.rs", &test("fee", 1)),
    ]);
    repo.ok("mv billing payments");
    repo.write("payments/Cargo.toml", "package.name = 'payments'\n");
    repo.write("payments/src/fees.rs", &public(2));
    repo.write("payments/tests/fees.rs", &test("fee", 2));
    assert_rewritten(&repo, &["payments/tests/fees.rs"]);
}
