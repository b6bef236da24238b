import logging
import subprocess
import sys

import pytest

import hpo

SPACE = hpo.Space(n=hpo.Int(0, 2))


def inverse(config):
    return 1 / config["n"]


@pytest.mark.parametrize(("level", "successes"), [(logging.INFO, 0), (logging.DEBUG, 2)])
def test_info_names_runs_and_failures_and_debug_every_trial(caplog, level, successes):
    with caplog.at_level(level, logger="hpo"):
        hpo.optimize(inverse, SPACE, strategy="grid")
    assert sum("has the value" in message for message in caplog.messages) == successes
    assert (
        sum("failed, with {'n': 0}" in message and "ZeroDivisionError" in message for message in caplog.messages) == 1
    )
    assert (
        caplog.messages[-1] == "grid with seed 0 on inverse ended after 3 trials: every configuration has been tried."
    )


def test_nothing_is_logged_by_default(caplog):
    hpo.optimize(inverse, SPACE, strategy="grid")
    assert not caplog.records


def test_the_verbose_flag_logs_to_standard_error(tmp_path):
    command = [sys.executable, "-m", "hpo", "run", "branin", "-s", "random", "--trials", "2", "--workers", "1", "-vv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr.count("has the value") == 2 and "has the value" not in done.stdout
