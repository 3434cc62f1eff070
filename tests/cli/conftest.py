from forecasting.conftest import frame, write_panel  # noqa: F401
