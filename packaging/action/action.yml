name: Install git anchors
description: Puts a release of git anchors on PATH, without compiling it.
inputs:
  url:
    description: The folder of a release's files. By default, the release that this action is part of.
    required: false
runs:
  using: composite
  steps:
    - shell: bash
      env:
        URL: ${{ inputs.url }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$GITHUB_ACTION_PATH/../../Cargo.toml")
        release=${URL:-$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version}
        "$GITHUB_ACTION_PATH/../install" "$release" "$RUNNER_TEMP/git-anchors"
        echo "$RUNNER_TEMP/git-anchors" >>"$GITHUB_PATH"
