_target_: sklearn.ensemble.RandomForestRegressor
label: Random forest
n_estimators: 100
max_features: 0.33  # the share of the lags and predictors tried at each split
min_samples_leaf: 5
