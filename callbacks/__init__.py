"""What a run leaves behind: rows, summary, tables, figures, report and W&B media."""
