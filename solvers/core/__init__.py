"""What all solvers share: the run, the cost model, sampling and line searches."""
