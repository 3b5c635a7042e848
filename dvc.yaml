# Made from seedproof/project_template/templates/dvc.yaml.jinja by `python -m seedproof.project_template > dvc.yaml`.

# The stages write to build/results, because DVC deletes a stage's outputs before it runs. The last
# one publishes to results/. An output that may hold licensed market data is never pushed.
stages:
  data:
    cmd: seedproof stage data
    deps:
      - ${data.root}
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
      - seedproof/agents
      - seedproof/harness
      - seedproof/stats
      - seedproof/auditing/settings.py
    params: [data]
    outs:
      # Never cached, so that licensed prices cannot reach a DVC remote.
      - build/market.safetensors: {cache: false}

  check:
    cmd: seedproof stage check --work-dir build/results
    deps:
      - build/market.safetensors
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
      - seedproof/harness
    outs:
      - build/results/data_check.json: {push: false}

  train:
    foreach: ${agents}
    do:
      cmd: seedproof stage train ${key} --work-dir build/results
      deps:
        - build/market.safetensors
        - constraints.txt
        - seedproof/__init__.py
        - seedproof/cli
        - seedproof/errors.py
        - seedproof/parsing
        - seedproof/pipeline
        - seedproof/storage
        - seedproof/agents
        - seedproof/harness
        - seedproof/stats
        - seedproof/auditing/settings.py
      params: [split, trading, seeds, first_seed, block, device, "agents.${key}"]
      outs:
        - build/results/checkpoints/${key}

  evaluate:
    cmd: seedproof stage evaluate --work-dir build/results
    deps:
      - build/market.safetensors
      - build/results/checkpoints
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
      - seedproof/agents
      - seedproof/harness
      - seedproof/stats
      - seedproof/auditing/settings.py
      - seedproof/auditing/evidence.py
    params: [data, split, trading, seeds, first_seed, block, device, agents]
    outs:
      - build/results/returns.csv: {push: false}
      - build/results/weights: {push: false}
      - build/results/context.parquet: {push: false}
      - build/results/measurements: {push: false}
      - build/results/returns_final.csv: {push: false}
      - build/results/activity.parquet: {push: false}
      - build/results/manifest.json: {push: false}
      - build/results/curves.csv

  stats:
    cmd: seedproof stage stats --work-dir build/results
    deps:
      - build/results/returns.csv
      - build/results/returns_final.csv
      - build/results/activity.parquet
      - build/results/curves.csv
      - build/results/context.parquet
      - build/results/measurements
      - build/results/manifest.json
      - build/results/data_check.json
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
      - seedproof/agents
      - seedproof/auditing
      - seedproof/harness
      - seedproof/papers
      - seedproof/reports
      - seedproof/stats
    params: [data, agents, audit]
    outs:
      # Uncached, so that the stage is never restored without its copy of the claims file.
      - build/results/audit.json: {cache: false}
      - build/results/plots/growth.csv: {push: false}
      - build/results/plots/sharpe.csv
      - build/results/plots/learning.csv
      - build/results/metrics.json
      - build/results/params.resolved.yaml

  report:
    cmd: seedproof stage report --work-dir build/results
    deps:
      - build/results/audit.json
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
      - seedproof/reports
    outs:
      - build/results/report.html: {cache: false}
      - build/results/report.md: {cache: false}
      - build/results/report.tex: {cache: false}
      - build/results/methods.tex: {cache: false}
      - build/results/figures: {cache: false}
      - build/results/tables: {cache: false}

  seal:
    cmd: seedproof stage seal --work-dir build/results
    deps:
      - build/results/returns.csv
      - build/results/returns_final.csv
      - build/results/activity.parquet
      - build/results/curves.csv
      - build/results/context.parquet
      - build/results/manifest.json
      - build/results/params.resolved.yaml
      - build/results/data_check.json
      - build/results/plots
      - build/results/audit.json
      - build/results/metrics.json
      - build/results/report.html
      - build/results/report.md
      - build/results/report.tex
      - build/results/methods.tex
      - build/results/figures
      - build/results/tables
      - build/results/checkpoints
      - build/results/weights
      - build/results/measurements
      - constraints.txt
      - seedproof/__init__.py
      - seedproof/cli
      - seedproof/errors.py
      - seedproof/parsing
      - seedproof/pipeline
      - seedproof/storage
    outs:
      - results/returns.csv: {persist: true, cache: false}
      - results/returns_final.csv: {persist: true, cache: false}
      - results/activity.parquet: {persist: true, cache: false}
      - results/curves.csv: {persist: true, cache: false}
      - results/context.parquet: {persist: true, cache: false}
      - results/manifest.json: {persist: true, cache: false}
      - results/params.resolved.yaml: {persist: true, cache: false}
      - results/data_check.json: {persist: true, cache: false}
      - results/plots: {persist: true, cache: false}
      - results/audit.json: {persist: true, cache: false}
      - results/metrics.json: {persist: true, cache: false}
      - results/report.html: {persist: true, cache: false}
      - results/report.md: {persist: true, cache: false}
      - results/report.tex: {persist: true, cache: false}
      - results/methods.tex: {persist: true, cache: false}
      - results/figures: {persist: true, cache: false}
      - results/tables: {persist: true, cache: false}
      - results/checkpoints: {persist: true, cache: false}
      - results/weights: {persist: true, cache: false}
      - results/measurements: {persist: true, cache: false}
      - results/SHA256SUMS: {persist: true, cache: false}

metrics:
  - build/results/metrics.json

plots:
  - build/results/plots/growth.csv:
      title: Growth of 1 on the test split (median seed)
      template: seedproof/starter/templates/plots/dated_lines.json
      x: date
      y: growth
  - build/results/plots/sharpe.csv:
      title: Sharpe ratio of each seed
      template: seedproof/starter/templates/plots/dots.json
      x: validation
      y: test
  - build/results/plots/learning.csv:
      title: Validation Sharpe during training (mean seed)
      template: seedproof/starter/templates/plots/lines.json
      x: step
      y: validation_sharpe
