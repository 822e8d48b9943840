"""What is solved: data, kernels, formulations and the certificate. Knows no solver."""
