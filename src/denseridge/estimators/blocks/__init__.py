"""Block James–Stein estimators, their selection and their intervals."""
