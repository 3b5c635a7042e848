# Made by `seedproof stage plan > dvc.yaml`. Make it again if the study gains or loses a heading.

stages:
  # Hashes each entry's parameters, data and code. An entry whose hash is unchanged does not run.
  entries:
    cmd: seedproof stage entries
    always_changed: true
    outs:
      - build/code: {cache: false}
      - build/entries: {cache: false}

  headline:
    cmd: seedproof stage entry headline
    deps: [build/code/seedproof.json, "build/entries/headline.json"]
    outs:
      - results/scores/headline.json: {cache: false}

  variants:
    foreach: ${study.variants}
    do:
      cmd: seedproof stage entry ${key}
      deps: [build/code/seedproof.json, "build/entries/${key}.json"]
      outs:
        - results/scores/${key}.json: {cache: false}

  tuning:
    foreach: ${study.tuning}
    do:
      cmd: seedproof stage entry ${key}
      deps: [build/code/seedproof.json, "build/entries/${key}.json"]
      outs:
        - results/scores/${key}.json: {cache: false}

  # No test row is evaluated until this stage has recorded the validation winner.
  study:
    cmd: seedproof study params.yaml --out results
    deps: [params.yaml, build/code, build/entries, results/scores]
    outs:
      # The command replaces only its own files, so DVC must not delete them first.
      # Never cached, as they may hold licensed market data.
      - results/runs: {persist: true, cache: false}
      - results/audit.json: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
      - results/SHA256SUMS: {persist: true, cache: false}
      - results/report.html: {persist: true, cache: false}
      - results/report.md: {persist: true, cache: false}
      - results/report.tex: {persist: true, cache: false}
      - results/methods.tex: {persist: true, cache: false}
      - results/figures: {persist: true, cache: false}
      - results/tables: {persist: true, cache: false}
