"""The JSON data of each view of the report. The scripts in ``assets/`` read the same keys."""
