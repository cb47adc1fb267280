# shellcheck shell=bash
# A small project for each toolchain, built and with our hooks. Sourced by a test and by a benchmark.
#
# Each case makes a project that prints a word from SOURCE and the version of a dependency, and sets:
#   SOURCE, FORMAT   the file with the word, and its content with WORD in the word's place
#   NEEDED           another source, without which the project is broken
#   SHOW             the command that builds the project and prints `WORD VERSION`
#   OLD, NEW         two versions of the dependency; `depend_on VERSION` changes the manifests to one
# shellcheck source-path=SCRIPTDIR
source "$(dirname "${BASH_SOURCE[0]}")/world.sh"

# shellcheck disable=SC2034  # for the scripts that source this
TOOLCHAINS=(uv poetry pip npm pnpm yarn cargo go make cmake)

# The tools' own caches stay writable when the home folder is not.
export UV_CACHE_DIR=$WORLD/caches/uv POETRY_CACHE_DIR=$WORLD/caches/poetry PIP_CACHE_DIR=$WORLD/caches/pip
export npm_config_cache=$WORLD/caches/npm XDG_DATA_HOME=$WORLD/caches/data YARN_GLOBAL_FOLDER=$WORLD/caches/yarn
export CARGO_HOME=$WORLD/caches/cargo GOCACHE=$WORLD/caches/go GOPATH=$WORLD/caches/gopath GOFLAGS=-modcacherw
export POETRY_KEYRING_ENABLED=false UV_NO_MANAGED_PYTHON=1 YARN_ENABLE_TELEMETRY=0 PYTHONDONTWRITEBYTECODE=
export npm_config_update_notifier=false npm_config_audit=false

put() { write "$SOURCE" "${FORMAT/WORD/$1}"; }

start() {
  write .gitignore target node_modules .venv __pycache__ '*.egg-info' _version.py dist '*.tsbuildinfo' \
    '.pnp.*' .yarn build '*.o' /show .claude
  write .anchors.yml 'gates:' '  - name: gate' '    run: |' "      said=\$($SHOW)" "      echo \"\$said\"" \
    "      echo \"\$said\" | grep -q \"^good.* \$(cat version)\$\""
  write version "$OLD"
  put good-first
  depend_on "$OLD"
  git add -A
  ok git commit -m first
  ok "$@"
  ok sh -c "$SHOW"
  git init -q --bare "$WORLD/$CASE.git"
  git remote add origin "$WORLD/$CASE.git"
  ok git push origin main
  ok git anchors init
}

python_project() {
  SOURCE=src/pkg/word.py FORMAT='word = "WORD"' NEEDED=src/pkg/needed.py OLD=1.16.0 NEW=1.17.0
  write "$NEEDED" ''
  write src/pkg/__init__.py 'import six' 'from . import needed, word' "$@" 'def show(): print(word.word, six.__version__)'
}

# pyproject VERSION LINE…
pyproject() {
  write pyproject.toml '[project]' 'name = "pkg"' 'requires-python = ">=3.9"' "dependencies = [\"six==$1\"]" \
    'scripts = { show = "pkg:show" }' "${@:2}"
}

case_uv() {
  python_project
  SHOW='uv run -q show'
  depend_on() {
    pyproject "$1" 'version = "1"' '[build-system]' 'requires = ["hatchling"]' 'build-backend = "hatchling.build"'
    ok uv lock
  }
  start uv sync
}

case_poetry() {
  python_project
  SHOW='poetry run show'
  depend_on() {
    pyproject "$1" 'version = "1"' '[build-system]' 'requires = ["poetry-core"]' 'build-backend = "poetry.core.masonry.api"'
    ok poetry lock
  }
  start poetry install
  [[ ! -e .venv ]] || fail "that is not Poetry's default environment"
}

case_pip() {
  python_project 'from . import _version'
  SHOW=.venv/bin/show
  depend_on() {
    pyproject "$1" 'dynamic = ["version"]' '[build-system]' 'requires = ["setuptools>=64", "setuptools-scm>=8"]' \
      '[tool.setuptools_scm]' 'version_file = "src/pkg/_version.py"'
  }
  ok python3 -m venv .venv
  start .venv/bin/pip install --editable .
}

# app_and_lib ENDING: a workspace in which `app` uses `lib`.
app_and_lib() {
  SOURCE=packages/lib/word.$1 NEEDED=packages/lib/needed.$1 OLD=6.0.0 NEW=7.0.0
  FORMAT='exports.word = "WORD";'
  write "$NEEDED" 'exports.needed = 1;'
  write packages/lib/package.json '{ "name": "lib", "version": "1.0.0" }'
  write packages/lib/index.js 'require("./needed");' 'exports.word = require("./word").word;'
  write packages/app/index.js 'console.log(require("lib").word, require("is-number/package.json").version);'
  write package.json '{ "private": true, "workspaces": ["packages/*"] }'
}

# app_depends_on LIB IS-NUMBER
app_depends_on() {
  write packages/app/package.json "{ \"name\": \"app\", \"dependencies\": { \"lib\": \"$1\", \"is-number\": \"$2\" } }"
}

case_npm() {
  app_and_lib ts
  rm packages/lib/index.js
  FORMAT='export const word = "WORD";' SHOW='node_modules/.bin/tsc -b packages/lib && node packages/app'
  write "$NEEDED" 'export const needed = 1;'
  # The compiler does not check an import without names, so only a missing output can fail it.
  write packages/lib/index.ts 'import "./needed";' 'export { word } from "./word";'
  write packages/lib/package.json '{ "name": "lib", "version": "1.0.0", "main": "dist/index.js" }'
  write packages/lib/tsconfig.json '{ "compilerOptions": { "composite": true, "module": "commonjs", "outDir": "dist", "lib": ["es5"] } }'
  write package.json '{ "private": true, "workspaces": ["packages/*"], "devDependencies": { "typescript": "7" } }'
  depend_on() {
    app_depends_on 1.0.0 "$1"
    ok npm install --package-lock-only
  }
  start npm ci
}

case_pnpm() {
  app_and_lib js
  SHOW='pnpm --filter app exec node index.js'
  write pnpm-workspace.yaml 'packages: [packages/*]'
  depend_on() {
    app_depends_on 'workspace:*' "$1"
    ok pnpm install --lockfile-only
  }
  start pnpm install
}

case_yarn() {
  app_and_lib js
  SHOW='yarn node packages/app/index.js'
  write .yarnrc.yml 'npmRegistryServer: https://registry.npmjs.org'
  depend_on() {
    app_depends_on 'workspace:*' "$1"
    touch yarn.lock
    ok yarn install --no-immutable
  }
  start yarn install
  [[ -e .pnp.cjs ]] || fail "that is not Plug'n'Play"
}

# It has no packages of its own, and finds those of the worktree around it.
case_nested() {
  app_and_lib js
  SHOW='node packages/app'
  depend_on() {
    app_depends_on 1.0.0 "$1"
    ok npm install --package-lock-only
  }
  start npm ci
  git worktree add -q .claude/worktrees/work
  cd .claude/worktrees/work || exit
  # By hand, `lib` is the other worktree's.
  SHOW="node -p 'require(\"./packages/lib\").word + \" $OLD\"'"
}

case_cargo() {
  SOURCE=src/word.rs FORMAT='pub const TEXT: &str = "WORD";' NEEDED=src/needed.rs OLD=1.0.10 NEW=1.0.11
  SHOW='cargo run -q'
  write "$NEEDED" ''
  write src/main.rs 'mod needed;' 'mod word;' 'fn main() {' \
    '    let lock = include_str!("../Cargo.lock").split("\"itoa\"\nversion = \"").nth(1).unwrap();' \
    '    println!("{} {}", word::TEXT, &lock[..itoa::Buffer::new().format(123456).len()]);' '}'
  depend_on() {
    write Cargo.toml '[package]' 'name = "app"' 'edition = "2021"' '[dependencies]' "itoa = \"=$1\""
    ok cargo generate-lockfile
  }
  start cargo build
}

case_go() {
  SOURCE=word.go FORMAT='package main; const word = "WORD"' NEEDED=needed.go OLD=v1 NEW=v2
  SHOW='go build -o show . && ./show'
  write "$NEEDED" 'package main; func needed() {}'
  write main.go 'package main' 'import ("fmt"; "example.com/dep")' 'func main() { needed(); fmt.Println(word, dep.Version) }'
  for version in $OLD $NEW; do
    write "$WORLD/go-$version/go.mod" 'module example.com/dep'
    write "$WORLD/go-$version/dep.go" "package dep; const Version = \"$version\""
  done
  depend_on() {
    write go.mod 'module app' 'go 1.20' 'require example.com/dep v0.0.0' "replace example.com/dep => $WORLD/go-$1"
  }
  start true
}

c_project() {
  SOURCE=word.c FORMAT='const char *word = "WORD";' NEEDED=needed.c OLD=v1 NEW=v2
  write "$NEEDED" 'void needed(void) {}'
  write main.c '#include <stdio.h>' '#include <dep.h>' 'extern const char *word; void needed(void);' \
    'int main(void) { needed(); printf("%s %s\n", word, VERSION); }'
  for version in $OLD $NEW; do
    write "$WORLD/c-$version/dep.h" "#define VERSION \"$version\""
  done
}

case_make() {
  c_project
  SHOW='make -s show && ./show'
  depend_on() {
    write Makefile "CFLAGS = -I$WORLD/c-$1" 'show: main.o word.o needed.o' $'\t$(CC) -o $@ $^' 'main.o: Makefile'
  }
  start true
}

# The gate only builds. The user configured the build folder, with an option that the project needs.
case_cmake() {
  c_project
  SHOW='cmake --build build >&2 && build/show'
  depend_on() {
    # shellcheck disable=SC2016  # for CMake
    write CMakeLists.txt 'cmake_minimum_required(VERSION 3.16)' 'project(app C)' 'option(SHOW "" OFF)' \
      'file(GLOB sources *.c)' "include_directories($WORLD/c-$1)" 'if(SHOW)' 'add_executable(show ${sources})' 'endif()'
  }
  start cmake -B build -DSHOW=ON
}
