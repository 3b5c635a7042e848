# Several markets in one run, with rliable's aggregates over them:
#   seedproof run --params studies/markets/params.yaml --out DIR
#   dvc repro studies/markets/dvc.yaml
# The files that the markets name are not part of the project. Put your copies in data/.

markets:
  sp500: sp500.yaml
  us100: us100.yaml
  crypto: crypto.yaml
  commodities_fx: commodities_fx.yaml
  intraday: intraday.yaml

seeds: 10
