"""The gait paper's SVR and Gaussian-process baselines, with the RBF kernel approximated."""
