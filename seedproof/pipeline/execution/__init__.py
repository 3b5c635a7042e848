"""Running jobs on local processes, GPUs or a Dask cluster."""
