"""Writing files safely. `expx.io` offers these functions; they live here because `graphs` imports nothing of `expx`."""
