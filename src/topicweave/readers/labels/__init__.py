"""Reading labels and verdicts from tables and label stores."""
