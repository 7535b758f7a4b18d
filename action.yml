name: harness
description: Upgrades an agent through its own remote channel, and checks that the node is healthy afterwards.
inputs:
  scenario:
    description: A path, a name under ./scenarios, or a built-in name.
    required: true
  arguments:
    description: Filters and flags for `harness run`, split at white space.
    default: ""
  artifact:
    description: The name under which the reports and logs are uploaded.
    default: harness-results
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ~/.cache/harness/entries
        key: harness-${{ runner.os }}-${{ inputs.artifact }}-${{ github.run_id }}
        restore-keys: harness-${{ runner.os }}-
    - run: '"$GITHUB_ACTION_PATH/scripts/action"'
      shell: bash
      env:
        SCENARIO: ${{ inputs.scenario }}
        ARGUMENTS: ${{ inputs.arguments }}
    - if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: harness-results
