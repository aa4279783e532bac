"""``python -m topicweave``."""

from topicweave.cli.main import main

main()
