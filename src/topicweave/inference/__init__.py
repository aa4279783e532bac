"""The admixture model, and the inference methods and topic priors from which topic models are composed."""
