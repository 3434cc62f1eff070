"""The monthly outlook: forecasts with their intervals, contributions, revisions and report.

Only `figures` and `report` import matplotlib, xarray or jinja2, and both are imported lazily.
"""
