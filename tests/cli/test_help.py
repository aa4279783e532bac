"""Tests of ``--help``, and of the consistency of options between commands."""

from collections import defaultdict

from typer.main import get_command

from topicweave.cli.main import app

COMMANDS = get_command(app).commands


def test_options_are_grouped_under_headings(cli):
    text = cli("fit --help").stdout
    order = ["Options:", "--out", "Links and labels:", "--verdicts", "Model:", "--alpha", "Execution:", "--seed"]
    positions = [text.index(entry) for entry in order]
    assert positions == sorted(positions)
    assert "Path" not in text


def test_every_option_has_help_and_metavar():
    for command in COMMANDS.values():
        for parameter in command.params:
            assert parameter.help.rstrip().endswith((".", "]")), parameter.name
            assert parameter.metavar or parameter.is_flag, parameter.name


def test_option_metavars_agree_between_commands():
    metavars_by_option = defaultdict(set)
    # tune takes lists where the other commands take one value.
    for command in (command for name, command in COMMANDS.items() if name != "tune"):
        for parameter in command.params:
            metavars_by_option[parameter.opts[0]].add(parameter.metavar)
    assert {name for name, metavars in metavars_by_option.items() if len(metavars) > 1} <= {
        "--out",
        "--by",
        "--documents",
    }
