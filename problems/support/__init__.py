"""What every layer needs: types, argument checks, threads, clocks and Numba's set-up."""
