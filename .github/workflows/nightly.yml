name: Nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      retired:
        description: Filters for cells that are no longer meant to run
        default: ""
permissions:
  contents: read
concurrency: nightly
defaults:
  run:
    shell: bash
env:
  NIGHTLY_SHARDS: "6"
  NIGHTLY_CONTROLLER: ${{ vars.NIGHTLY_CONTROLLER }}
jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/harness*
          key: binary-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
      - run: command -v harness || cargo install --locked --path harness
      - id: plan
        run: scripts/nightly plan
      - uses: actions/upload-artifact@v7
        with: {name: plan, path: nightly/plan.json}

  run:
    needs: plan
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.jobs) }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/harness*
          key: binary-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
      - run: command -v harness || cargo install --locked --path harness
      - if: runner.os == 'Linux'
        id: packages
        uses: actions/cache/restore@v5
        with:
          path: ~/.cache/harness/entries
          key: packages-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: packages-${{ matrix.name }}-
      - uses: actions/download-artifact@v8
        with: {name: plan, path: nightly}
      - run: scripts/nightly doctor "$ARGUMENTS"
        env:
          ARGUMENTS: ${{ matrix.arguments }}
      - if: ${{ !cancelled() }}
        run: scripts/nightly run "$NAME" "$ARGUMENTS"
        env:
          NAME: ${{ matrix.name }}
          ARGUMENTS: ${{ matrix.arguments }}
          NIGHTLY_CONTROLLER_KEY: ${{ runner.os != 'Linux' && secrets.NIGHTLY_CONTROLLER_KEY || '' }}
          NIGHTLY_CONTROLLER_KNOWN_HOSTS: ${{ vars.NIGHTLY_CONTROLLER_KNOWN_HOSTS }}
      - if: ${{ !cancelled() && runner.os == 'Linux' }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/harness/entries
          key: ${{ steps.packages.outputs.cache-primary-key }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: job-${{ matrix.name }}
          path: nightly/jobs
          retention-days: 3

  faithful:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/harness*
          key: binary-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
      - run: command -v harness || cargo install --locked --path harness
      - uses: actions/download-artifact@v8
        with: {name: plan, path: nightly}
      - run: scripts/nightly faithful

  explore:
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/harness*
          key: binary-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
      - run: command -v harness || cargo install --locked --path harness
      - run: scripts/nightly explore --budget 160m
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: explore, path: nightly/explore}

  report:
    needs: [plan, run]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      actions: read
    steps:
      - uses: actions/checkout@v6
        with: {persist-credentials: false}
      - uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/harness*
          key: binary-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
      - run: command -v harness || cargo install --locked --path harness
      - uses: actions/download-artifact@v8
        with: {name: plan, path: nightly}
      - uses: actions/download-artifact@v8
        with: {pattern: job-*, path: nightly/jobs, merge-multiple: true}
      - run: scripts/nightly baseline
        env:
          GH_TOKEN: ${{ github.token }}
      - run: scripts/nightly merge
        env:
          NIGHTLY_RETIRED: ${{ inputs.retired }}
      - if: always()
        uses: actions/upload-artifact@v7
        with: {name: report, path: nightly/report}
