"""The study type of `dr.simulate`: user-defined functions generate data and analyse it."""
