"""Where work runs: compiling, threads, Dask, devices and memory."""
