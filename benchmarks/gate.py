"""Both gates on simulated agents: python benchmarks/gate.py [TABLE ...] [--seed N] [--scale F]

A cell is the share of proposals accepted, then the mean number of rollouts that the gate asked for, on both arms.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from random import Random
from statistics import fmean

from hardwon.evolve.gate.paired import PairedGate
from hardwon.evolve.gate.paper import PaperGate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.trials import SimulatedTrial

PRIORS = [(0.5, 0.5), (2, 2)]
SKEWED = [(4, 1), (1, 4)]
PAPER, PAIRED = PaperGate(), PairedGate()
MIX = (-10, -5, -5, 0, 0, 0, 5, 15)


class EvenGate(PairedGate):
    """The paired gate with every task equally interesting."""

    def interest(self, pair):
        return 1.0


def changed(random, prior, rates, effect):
    """+d closes 2d percent of each task's gap to 1, and -d takes 2d percent of its rate."""
    if effect == "reshuffle":
        return [random.betavariate(*prior) for _ in rates]
    if effect == "trade":
        return [rate + 0.3 * (0.5 - rate) for rate in rates]
    return [rate + effect / 50 * (1 - rate if effect > 0 else rate) for rate in rates]


def baseline(random, gate, rates, checks):
    return SimulatedTrial.after_baseline(random, rates, rates, checks).earlier


def nothing(random, gate, rates, checks):
    return {}


def three_refusals(random, gate, rates, checks):
    """What is known of an incumbent that has outlasted three proposals that changed nothing."""
    while True:
        known = baseline(random, gate, rates, checks)
        for _ in range(3):
            trial = SimulatedTrial(random, rates, rates, known)
            if gate.decide(trial).verdict == "accepted":
                break
            known = trial.scores["incumbent"]
        else:
            return known


def a_win(random, gate, rates, checks):
    """The very rollouts with which the incumbent beat a skill set 15 points weaker."""
    while True:
        trial = SimulatedTrial.after_baseline(random, changed(random, None, rates, -15), rates)
        if gate.decide(trial).verdict == "accepted":
            return trial.scores["candidate"]


def cell(random, trials, prior, effect, gate=PAIRED, tasks=30, checks=1, history=baseline):
    accepted = rollouts = 0
    for _ in range(trials):
        rates = [random.betavariate(*prior) for _ in range(tasks)]
        known = history(random, gate, rates, checks)
        trial = SimulatedTrial(random, rates, changed(random, prior, rates, effect), known, checks)
        accepted += gate.decide(trial).verdict == "accepted"
        rollouts += trial.rollouts
    return f"{accepted / trials:.1%} · {rollouts / trials:.0f}"


def grid(random, trials, effects, rows, priors=PRIORS):
    head("", "Prior", *(f"{effect:+}" if isinstance(effect, int) and effect else effect for effect in effects))
    for name, options in rows.items():
        for prior in priors:
            line(name, f"Beta{prior}", *(cell(random, trials, prior, effect, **options) for effect in effects))


def one_run(random, gate, prior, tasks, effects, reuse, tally):
    """Eight proposals, each judged against whatever was last accepted."""
    rates = first = [random.betavariate(*prior) for _ in range(tasks)]
    known, fooled = baseline(random, gate, rates, 1), False
    for _ in range(8):
        candidate = changed(random, prior, rates, effect := random.choice(effects))
        trial = SimulatedTrial(random, rates, candidate, known if reuse else {})
        accepted = gate.decide(trial).verdict == "accepted"
        tally.update({("made", effect): 1, ("kept", effect): accepted, "rollouts": trial.rollouts})
        known, rates = (trial.scores["candidate"], candidate) if accepted else (trial.scores["incumbent"], rates)
        fooled |= accepted and effect <= 0
    tally.update(fooled=fooled, worse=fmean(rates) < fmean(first) - 1e-9, gain=fmean(rates) - fmean(first))


def runs(random, count):
    head("Gate", "Proposals", "Tasks", "No-change kept", "Runs fooled", "Runs worse", "True gain", "Rollouts")
    gates = [("paper", PAPER, True), ("paired", PAIRED, True), ("paired, no reuse", PAIRED, False)]
    for effects, tasks in (((0,), 30), (MIX, 30), (MIX, 9)):
        for name, gate, reuse in gates:
            tally = Counter()
            for number in range(count):
                one_run(random, gate, PRIORS[number % 2], tasks, effects, reuse, tally)
            shares = (tally["kept", 0] / tally["made", 0], tally["fooled"] / count, tally["worse"] / count)
            means = f"{100 * tally['gain'] / count:+.1f}", f"{tally['rollouts'] / count / 8:.0f}"
            line(name, "mixed" if effects == MIX else "no change", tasks, *(f"{share:.1%}" for share in shares), *means)


def head(*names):
    line(*names)
    print("|---" * len(names) + "|")


def line(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


BOTH = {"paper": {"gate": PAPER}, "paired": {}}
ABLATIONS = {
    "even allocation": {"gate": EvenGate()},
    "nothing known": {"history": nothing},
    "even, nothing known": {"gate": EvenGate(), "history": nothing},
    "after three refusals": {"history": three_refusals},
    "after an acceptance": {"history": a_win},
}
SETTINGS = {
    "confidence 0.8": {"gate": PairedGate(0.8)},
    "confidence 0.99": {"gate": PairedGate(0.99)},
    "cap 90": {"gate": PairedGate(cap=90)},
    "cap 1000": {"gate": PairedGate(cap=1000)},
    "100 tasks": {"tasks": 100},
    "fractions": {"checks": 5},
}
NINE = {name: options | {"tasks": 9} for name, options in BOTH.items()}
# Name -> trials a cell, and what prints the table.
TABLES = {
    "main": (5000, lambda random, trials: grid(random, trials, (0, -5, 5, 15, 25), BOTH)),
    "ablation": (4000, lambda random, trials: grid(random, trials, (0, 15), ABLATIONS)),
    "skewed": (4000, lambda random, trials: grid(random, trials, (0,), {"paired": {}} | ABLATIONS, SKEWED)),
    "runs": (2000, runs),
    "swaps": (5000, lambda random, trials: grid(random, trials, ("reshuffle", "trade"), BOTH)),
    "nine": (2000, lambda random, trials: grid(random, trials, (0, "reshuffle", 15, 25, 35), NINE)),
    "settings": (2000, lambda random, trials: grid(random, trials, (0, 5, 15), SETTINGS)),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - TABLES.keys():
        parser.error(f"no table named {', '.join(unknown)}")
    for table in arguments.tables or TABLES:
        trials = max(round(TABLES[table][0] * arguments.scale), 2)
        print(f"\n{table}: {trials:,} trials a cell, seed {arguments.seed}\n")
        TABLES[table][1](Random(f"{table} {arguments.seed}"), trials)
