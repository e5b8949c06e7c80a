# Copy this to .github/workflows/, and set the three variables. It needs no GPU.
name: fusecheck

on:
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

env:
  FUSECHECK: ./third_party/fusecheck # or any other source that pip takes, such as git+URL@COMMIT
  TORCH: torch==2.11.0
  TARGETS: tests/fusecheck_targets.py

permissions:
  contents: read
  security-events: write

jobs:
  fusecheck:
    runs-on: ubuntu-24.04
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # fusecheck is compiled for one PyTorch, so its wheel is kept. Change the key to update it.
      - uses: actions/cache@v4
        with:
          path: wheels
          key: fusecheck-wheel-1-${{ env.TORCH }}-${{ env.FUSECHECK }}
      - name: Install
        run: |
          pip install "$TORCH"
          [ -d wheels ] || pip wheel --no-deps --wheel-dir wheels "$FUSECHECK"
          pip install wheels/*.whl
          pip install .

      # The newest corpus, and Triton's compiled kernels. Pull requests read both from the last night.
      - uses: actions/cache/restore@v4
        with:
          path: |
            fusecheck-corpus
            ~/.triton/cache
            ~/.cache/fusecheck
          key: fusecheck-corpus-${{ github.run_id }}
          restore-keys: fusecheck-corpus-

      - name: Check
        if: github.event_name == 'pull_request'
        run: >-
          fusecheck check "$TARGETS" --time 60 --jobs "$(nproc)" --corpus fusecheck-corpus
          --html reports/report.html --junit reports/junit.xml --sarif reports/report.sarif

      - name: Campaign
        if: github.event_name != 'pull_request'
        run: >-
          fusecheck fuzz "$TARGETS" --time 900 --jobs "$(nproc)" --corpus fusecheck-corpus
          --seed "$GITHUB_RUN_ID"
          --html reports/report.html --junit reports/junit.xml --sarif reports/report.sarif
      - name: Prune
        if: ${{ !cancelled() && github.event_name != 'pull_request' }}
        run: fusecheck prune "$TARGETS" --corpus fusecheck-corpus
      - uses: actions/cache/save@v4
        if: ${{ always() && github.event_name != 'pull_request' }}
        with:
          path: |
            fusecheck-corpus
            ~/.triton/cache
            ~/.cache/fusecheck
          key: fusecheck-corpus-${{ github.run_id }}

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fusecheck
          path: |
            reports
            fusecheck-corpus/*/*.json
      # Code scanning may be off for a private repository.
      - uses: github/codeql-action/upload-sarif@v3
        if: ${{ !cancelled() && hashFiles('reports/report.sarif') != '' }}
        continue-on-error: true
        with:
          sarif_file: reports/report.sarif
