name: harness
description: Upgrades an agent through its own remote channel, and checks that the node is healthy afterwards.
inputs:
  scenario:
    description: A path, a name under ./scenarios, or a built-in name.
    required: true
  arguments:
    description: Filters and flags for `harness run`, split at white space.
    default: ""
  release:
    description: The tag of the release to run, such as v0.1.0. The default is the action's own ref.
    default: ""
  artifact:
    description: The name under which the reports and logs are uploaded. The default differs for each job of a matrix.
    default: ""
outputs:
  exit-code:
    description: The exit code of `harness run`.
    value: ${{ steps.run.outputs.exit-code }}
  results:
    description: The folder with results.json, junit.xml and report.html.
    value: ${{ steps.run.outputs.results }}
  binary:
    description: The path of the harness, for later steps.
    value: ${{ steps.run.outputs.binary }}
runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/harness/entries
        key: harness-${{ runner.os }}-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          harness-${{ runner.os }}-${{ github.job }}-${{ strategy.job-index }}-
          harness-${{ runner.os }}-
    - id: run
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      shell: bash
      env:
        SCENARIO: ${{ inputs.scenario }}
        ARGUMENTS: ${{ inputs.arguments }}
        RELEASE: ${{ inputs.release || github.action_ref }}
        RELEASES_FROM: ${{ github.action_repository }}
    - if: ${{ !cancelled() }}
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/harness/entries
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - if: ${{ !cancelled() && steps.run.outputs.results }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact || (strategy.job-total > 1 && format('harness-results-{0}-{1}', github.job, strategy.job-index)) || 'harness-results' }}
        path: ${{ steps.run.outputs.results }}
