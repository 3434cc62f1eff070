"""Code specific to one article: inferred estimator variants, oracles and published tables."""
