"""Common errors in Hydra overrides and config files produce messages that explain the fix."""

from pathlib import Path

import pytest
from studies import run_cli

INVALID_CONFIGS = {
    "headless": "replications: 5\n",
    "mapping": "# @package _global_\nestimators: {t: mine.t}\n",
    "tabs": "# @package _global_\ngrid:\n\tn: 1\n",
}


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("table1", "written key=value"),
        ("experiment=mine", "add --config-dir"),
        ("experiment=conf/experiment/mine.yaml", "Unknown experiment 'conf/"),
        ("experiment=headless -cd conf", "needs the first line `# @package _global_`"),
        ("experiment=mapping -cd conf", "has a mapping where a list belongs"),
        ("experiment=tabs -cd conf", "not valid YAML"),
        ("experiment=table1 n=60", "Did you mean 'grid.n'?"),
        ("experiment=table1 grid.n=[60, 120]", "Write a list as in"),
        ("experiment=table1 dgp.errors=t5", "by a slash: write dgp/errors=t5"),
        ("experiment=table1 dgp/error=t5", "Did you mean 'dgp/errors'?"),
        ("experiment=table1 ~grid.tau2", "refers to grid.tau2, which is not set"),
        ("experiment=table1 extra=my_method", "MODULE.NAME"),
    ],
)
def test_invalid_command_prints_how_to_fix_it(
    arguments, expected_message, working_directory, capsys
):
    Path("conf/experiment").mkdir(parents=True)
    for name, text in INVALID_CONFIGS.items():
        Path(f"conf/experiment/{name}.yaml").write_text(text)
    assert run_cli("run", *arguments.split()) == 2
    assert expected_message in capsys.readouterr().err
