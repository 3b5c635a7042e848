name: seedproof

on:
  push:
    branches: [main, master]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  study:
    runs-on: ubuntu-latest
    env:
      # The runner has no GPU, and torch's CUDA build is a download of several gigabytes.
      UV_TORCH_BACKEND: cpu
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install "nox[uv]"

      # Git ignores data/. If params.yaml names prices of your own, fetch them here.

      # A pull request sees validation scores only, so that reviews do not use up the test split.
      - name: Gate
        if: github.event_name != 'workflow_dispatch'
        run: nox -s gate

      - name: Audit
        if: github.event_name == 'workflow_dispatch'
        run: nox -s audit
      - if: github.event_name == 'workflow_dispatch'
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: results/report.html
