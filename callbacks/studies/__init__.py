"""Analyses that a run can add to its report: smallest budgets, trade-offs and amplification."""
