"""No command silently drops a value of a repeated option."""

import pytest
import typer

from topicweave.cli.main import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("command_name", COMMANDS)
def test_every_repeated_single_value_option_is_rejected(cli, monkeypatch, command_name):
    command = COMMANDS[command_name]
    monkeypatch.setattr("typer.main.get_command", lambda _: command)  # It is slow to build for each option.
    options = [
        parameter.opts[0]
        for parameter in command.params
        if parameter.param_type_name == "option" and not (parameter.multiple or parameter.is_flag)
    ]
    assert options
    for option in options:
        cli(f"{option} 1 {option}=2").assert_failed_with(f"{option} is given 2 times")


def test_flag_and_its_negation_are_rejected(cli):
    cli("fit docs.csv --out model.tw --stream --no-stream").assert_failed_with("--stream or --no-stream")


def test_list_options_and_plain_flags_can_be_repeated(fitted_cli):
    result = fitted_cli("transform model.tw --query clinics --query tariffs --paragraphs --paragraphs")
    assert result.table.height == 2
