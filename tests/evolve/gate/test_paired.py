from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardwon.base.errors import UsageError
from hardwon.evolve.gate.paired import PairedGate
from support.trials import SimulatedTrial

RATE = st.sampled_from([0, 0.1, 0.5, 0.9, 1])
RATES = st.lists(st.tuples(RATE, RATE), min_size=1, max_size=40).map(lambda pairs: list(zip(*pairs, strict=True)))


def judged(incumbent, candidate, gate=None, seed=0, checks=1):
    trial = SimulatedTrial.after_baseline(Random(seed), incumbent, candidate, checks)
    return (gate or PairedGate()).decide(trial), trial


def simulated(gain, trials):
    random, accepted, rollouts = Random(5), 0, 0
    for seed in range(trials):
        rates = [random.betavariate(1, 1) for _ in range(30)]
        found, trial = judged(rates, [rate + 2 * gain * (1 - rate) for rate in rates], seed=seed)
        accepted, rollouts = accepted + (found.verdict == "accepted"), rollouts + trial.rollouts
    return accepted / trials, rollouts / trials


@given(RATES, st.integers(), st.sampled_from([1, 4]), st.sampled_from([None, 40, 47, 200]))
def test_a_verdict_agrees_with_its_scores_and_stays_under_the_cap(rates, seed, checks, cap):
    gate = PairedGate(cap=cap)
    found, trial = judged(*rates, gate, seed, checks)
    assert trial.rollouts <= gate.ceiling(len(trial.tasks))
    assert all(trial.batches)
    assert [row.task for row in found.tasks] == trial.tasks
    assert (found.verdict == "rejected") == (found.gain <= 1e-9)
    assert found.interval[0] - 1e-9 <= found.gain <= found.interval[1] + 1e-9
    assert found.verdict != "accepted" or sum(row.after > row.before for row in found.tasks) >= 5


@given(RATES, st.integers())
def test_the_same_scores_lead_to_the_same_requests(rates, seed):
    (first, one), (second, other) = judged(*rates, seed=seed), judged(*rates, seed=seed)
    assert (first, one.batches) == (second, other.batches)


def test_noise_is_seldom_accepted():
    accepted, rollouts = simulated(0, 2000)
    assert accepted < 0.06
    assert rollouts < 120


def test_a_real_gain_is_mostly_accepted():
    accepted, rollouts = simulated(0.15, 300)
    assert accepted > 0.8
    assert rollouts < 140


def test_a_skill_that_gains_on_hard_tasks_what_it_loses_on_easy_ones_is_seldom_accepted():
    random, accepted = Random(5), 0
    for seed in range(800):
        rates = [random.betavariate(0.5, 0.5) for _ in range(30)]
        accepted += judged(rates, [rate + 0.3 * (0.5 - rate) for rate in rates], seed=seed)[0].verdict == "accepted"
    assert accepted / 800 < 0.07


@pytest.mark.parametrize(("tasks", "rollouts"), [(30, 30), (12, 20)])
def test_a_plain_win_takes_one_pass_and_on_few_tasks_one_batch_more(tasks, rollouts):
    found, trial = judged([0] * tasks, [1] * (tasks - 1) + [0])
    assert (found.verdict, trial.rollouts) == ("accepted", rollouts)


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [(0, 0, "rejected"), (2, 2, "rejected"), (4, 0, "inconclusive"), (5, 0, "accepted"), (6, 2, "inconclusive")],
)
def test_a_deterministic_agent_is_noticed_in_eight_rollouts_and_judged_by_its_tasks(wins, losses, verdict):
    same = [0, 1] * 10
    found, trial = judged([0] * wins + [1] * losses + same, [1] * wins + [0] * losses + same)
    assert found.verdict == verdict
    assert trial.rollouts <= len(trial.tasks) + 8


def test_repeats_do_not_make_up_for_a_gain_on_few_tasks():
    found, _ = judged([0.05] * 3 + [1] * 9, [0.8] * 3 + [1] * 9, checks=20)
    assert found.verdict == "inconclusive"
    assert "too few tasks" in found.reason


def test_a_task_that_now_fails_is_listed_under_a_gain():
    found, _ = judged([0] * 20 + [1], [1] * 20 + [0])
    assert (found.verdict, [row.task for row in found.regressions]) == ("accepted", ["t20"])


def test_a_small_steady_gain_in_fractions_is_found():
    assert judged([0.5] * 30, [0.55] * 30, checks=200)[0].verdict == "accepted"


def test_tasks_that_always_pass_get_fewer_rollouts():
    trials = [judged([0.4] * 15 + [1] * 15, [0.55] * 15 + [1] * 15, seed=seed)[1] for seed in range(20)]
    later = [int(task[1:]) for trial in trials for batch in trial.batches[1:] for _, task in batch]
    assert sum(number < 15 for number in later) > 1.5 * sum(number >= 15 for number in later)


def test_a_well_known_incumbent_is_not_run_again():
    known = {f"t{number}": [0, 1] * 10 for number in range(30)}
    trial = SimulatedTrial(Random(1), [0.5] * 30, [0.6] * 30, known)
    PairedGate().decide(trial)
    assert len(trial.batches) > 1
    assert {arm for batch in trial.batches for arm, _ in batch} == {"candidate"}
    assert min(map(len, trial.batches)) >= 8


def test_an_unknown_incumbent_is_run_in_the_first_batch():
    trial = SimulatedTrial(Random(1), [0] * 12, [1] * 12)
    assert (PairedGate().decide(trial).verdict, len(trial.batches[0])) == ("accepted", 24)


def test_too_few_tasks_cost_one_pass_and_say_why():
    found, trial = judged([0] * 4, [1] * 4)
    assert (found.verdict, trial.rollouts) == ("inconclusive", 4)
    assert "at least 5 tasks must improve" in found.warnings[0]
    assert judged([0] * 4, [1] * 4, PairedGate(confidence=0.9))[0].verdict == "accepted"


def test_the_warning_says_what_can_be_detected():
    assert "points or more" in PairedGate().warning(9)
    assert "gate_rollouts" in PairedGate(cap=40).warning(30)
    assert PairedGate().warning(30) is None


def test_a_cap_below_one_pass_is_refused_before_any_rollout():
    trial = SimulatedTrial(Random(1), [0] * 12, [1] * 12)
    with pytest.raises(UsageError, match="gate_rollouts"):
        PairedGate(cap=10).decide(trial)
    assert not trial.rollouts
