"""The settings that are stored with a research run."""

import json

from harness.ledger.run_settings import RunSettings

STORED_BY_FIRST_RELEASE = {
    "width": 4,
    "patience": 10,
    "generations": None,
    "minutes": 1.5,
    "direction": "minimize",
    "sandbox": "none",
    "cluster": None,
    "routes": "/routes.toml",
    "python": None,
    "scorer": "0123456789abcdef",
    "format": "harness",
}
STORED_NOW = STORED_BY_FIRST_RELEASE | {
    "options": {"read": ["/data"], "include": []},
    "engineers": ["engineer", "cheap-engineer"],
    "secrets_left_out": True,
    "wait_minutes": 0.5,
    "checkout": {"commit": "5d41402a", "prefix": "", "uncommitted": ["a.py"]},
    "self_reported": True,
    "target": 2.5,
    "answer": "output",
}


def test_settings_are_written_back_as_the_same_json():
    assert json.dumps(RunSettings.model_validate(STORED_NOW).model_dump()) == json.dumps(STORED_NOW)


def test_a_run_from_the_first_release_has_no_options_and_may_hold_secrets():
    settings = RunSettings.model_validate(STORED_BY_FIRST_RELEASE)
    assert settings.options == {}
    assert settings.secrets_left_out is False


def test_a_run_from_before_waiting_gets_the_default_wait():
    assert RunSettings.model_validate(STORED_BY_FIRST_RELEASE).wait_minutes == 180


def test_a_path_that_is_not_utf8_is_kept():
    path = "/routes-\udcff.toml"
    assert RunSettings.model_validate(STORED_NOW | {"routes": path}).model_dump()["routes"] == path
