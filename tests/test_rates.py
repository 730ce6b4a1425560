import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from camprobe.cases import Row, Verdict
from camprobe.rates import Rate, paired_difference
from lightning_modules.metrics import RateTable


@given(st.integers(1, 2000).flatmap(lambda total: st.tuples(st.integers(0, total), st.just(total))))
def test_the_interval_is_scipys_wilson(counts):
    rate, expected = Rate.of(*counts), binomtest(*counts).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=60))
def test_a_paired_difference_lies_in_its_interval_and_mirrors(pairs):
    difference, low, high = paired_difference(pairs)
    assert difference == pytest.approx(sum(second - first for first, second in pairs) / len(pairs))
    assert -1 - 1e-9 <= low <= difference <= high <= 1 + 1e-9 and low < high
    assert paired_difference([pair[::-1] for pair in pairs]) == pytest.approx((-difference, -high, -low))


def test_a_large_paired_interval_is_the_textbook_one():
    pairs = [(True, True)] * 5000 + [(True, False)] * 400 + [(False, True)] * 900 + [(False, False)] * 3700
    error = ((400 + 900) - 500**2 / 10_000) ** 0.5 / 10_000
    assert paired_difference(pairs) == pytest.approx((0.05, 0.05 - 1.96 * error, 0.05 + 1.96 * error), abs=1e-4)


def verdict(victim_says, other_says, other_confidence, status="ok"):
    """Label 0 with confidence 0.8, target 1."""
    outputs = {"a": (victim_says, 0.0), "b": (other_says, other_confidence)}
    return Verdict(
        tuple(
            Row("x", "a", camera, 0, 1, 0, says, 0.8, confidence, 0.01, "", "", 0.9, 0, 0, status)
            for camera, (says, confidence) in outputs.items()
        )
    )


def test_the_metrics_count_as_section_5_1_defines():
    table = RateTable(["a"], ["a", "b"])
    table.update([verdict(1, 0, 0.66), verdict(1, 0, 0.94)])  # targeted successes
    table.update([verdict(1, 0, 0.64), verdict(1, 0, 0.96), verdict(1, 1, 0.1), verdict(1, 2, 0.7)])  # successes
    table.update([verdict(2, 0, 0.8), verdict(1, 1, 0.8, "over_budget")])
    own = table.compute().victims["a"]
    assert (own.success_rate.hits, own.targeted_success_rate.hits, own.success_rate.total) == (6, 2, 8)
    assert (own.transfer["b"].to_target.hits, own.transfer["b"].misclassified.hits) == (1, 2)
