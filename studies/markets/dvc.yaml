stages:
  market:
    foreach: ${markets}
    do:
      cmd: seedproof stage market ${key}
      deps: [params.yaml, "${item}", ../../data, ../../seedproof, ../../constraints.txt]
      outs:
        # Kept between runs for its seed blocks, which are reused only if their inputs match.
        - results/markets/${key}: {persist: true, cache: false}

  aggregate:
    cmd: seedproof stage aggregate
    deps: [params.yaml, results/markets, ../../seedproof, ../../constraints.txt]
    outs:
      # The command replaces only its own files, so DVC must not delete them first.
      # Never cached, as they may hold licensed market data.
      - results/audit.json: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
      - results/report.html: {persist: true, cache: false}
      - results/report.md: {persist: true, cache: false}
      - results/report.tex: {persist: true, cache: false}
      - results/methods.tex: {persist: true, cache: false}
      - results/figures: {persist: true, cache: false}
      - results/tables: {persist: true, cache: false}
      - results/SHA256SUMS: {persist: true, cache: false}
