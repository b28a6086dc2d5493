"""A kernel and its caller share one declaration, and a launch is retried until all fits."""

from typing import NamedTuple

import numpy as np
import pytest

import surefoot as sf
from surefoot.compiler import Real, Resident, argument, index, scratch, where
from surefoot.runtime import launcher as launching
from surefoot.runtime.arguments import Arguments, Batch, ByName, Integer, Wanted, at_step
from surefoot.runtime.launcher import NO_OVERRIDES, ONE_THREAD
from surefoot.runtime.records import NO_RECORDING, StepArguments
from surefoot.simulation.kernels.quantities import QuantityArguments


@pytest.fixture
def launcher():
    return sf.Simulator(sf.load("cartpole")).engine


class Pair(NamedTuple):
    left: Resident
    right: Resident


class Inner(Arguments):
    nq: Integer  # which is also the name of one of the model's sizes


class Everything(Arguments):
    inner: Inner
    pair: Pair
    named: ByName
    results: Wanted
    series: Batch


def combine(args: Everything):
    total = scratch(Real)
    total[0] = args.pair.left[0] - args.pair.right[0] + args.named["offset"][0]
    for name in ("wanted", "unwanted"):
        args.results.write(name, total)
    at_step(args.series, index(1))[0] = (args.inner.nq * 10 + argument("nq")).to_real()


def test_every_kind_of_field_reaches_the_kernel(launcher):
    left, right, offset = (launcher.put(np.array(x)) for x in ([[5], [7]], [1], [100]))
    total, series = launcher.empty(2, 1), launcher.put(np.zeros((2, 2, 1)))
    results = {"wanted": total, "unwanted": None}
    args = Everything(Inner(7), Pair(left, right), {"offset": offset}, results, series)
    launcher.launch(combine, 2, args)
    assert total.ravel().tolist() == [104, 106]
    assert series[..., 0].tolist() == [[0, 0], [72, 72]]


def test_numpys_integers_count_and_other_numbers_are_refused(launcher):
    row, series = launcher.put(np.zeros(1)), launcher.put(np.zeros((2, 1, 1)))
    rest = Pair(row, row), {"offset": row}, {"wanted": None, "unwanted": None}, series
    launcher.launch(combine, 1, Everything(Inner(np.int64(3)), *rest))
    assert series[1, 0, 0] == 32
    with pytest.raises(TypeError, match="integer"):
        launcher.launch(combine, 1, Everything(Inner(3.5), *rest))


def test_fields_that_would_share_a_binding_are_refused():
    with pytest.raises(TypeError, match="twice"):

        class Twice(Arguments):
            first: Inner
            second: Everything


def test_an_option_is_not_dropped_for_being_a_keyword(launcher):
    with pytest.raises(TypeError, match="scale"):
        launcher.kernel(NO_OVERRIDES, combine, scale=5)


@pytest.mark.parametrize("given", [{}, {"nv": 1}, {"nq": 1, "nv": 1}])
def test_a_missing_or_misspelt_argument_is_refused(given):
    with pytest.raises(TypeError, match=r"'nq'|'nv'"):
        Inner(**given)


class Needs(NamedTuple):
    records: Real
    status: Real


class NeedArguments(StepArguments):
    contacts: Integer
    records: Integer


def ask_for_capacity(args: NeedArguments):
    fits = args.contacts.to_real() <= argument("capacity").to_real()
    args.report(Needs(args.records.to_real(), where(fits, 0, float(sf.Status.TOO_MANY_CONTACTS))))


def simulate(contacts, earlier_status=0):
    builder = sf.Builder()
    for k in range(2):
        builder.add_particle(f"ball{k}", (k, 0, 0), radius=0.1)
    launcher = sf.Simulator(builder.build()).engine
    args = NeedArguments(1, launcher.empty(3, len(Needs._fields)), NO_RECORDING, contacts, 20)
    counters = launcher.kernel(NO_OVERRIDES, ask_for_capacity).simulate(
        3, args, Needs, ONE_THREAD, records=4, earlier_status=earlier_status
    )
    return launcher.contact_capacity, args.recording.capacity, counters.status.tolist()


def test_both_capacities_grow_until_they_suffice():
    contacts, records, status = simulate(1000)
    assert 1000 <= contacts < 2000 and records == 21 and status == [0] * 3


def test_the_contact_capacity_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(launching, "MAX_CONTACTS", 300)
    contacts, _, status = simulate(1000)
    assert 150 < contacts <= 300 and status == [sf.Status.TOO_MANY_CONTACTS] * 3


def test_a_world_that_was_flagged_before_asks_for_no_more_contacts():
    assert simulate(1000, earlier_status=sf.Status.TOO_MANY_CONTACTS)[0] == simulate(0)[0]


def test_contacts_stay_inside_their_answer_if_another_thread_grows_the_capacity(monkeypatch):
    """Twenty balls start inside one another, which is more pairs than the first capacity holds."""
    builder = sf.Builder()
    for k, place in enumerate(np.random.default_rng(0).uniform(0, 0.1, (20, 3))):
        builder.add_particle(f"ball{k}", place, radius=0.1)
    sim, launch, margins = sf.Simulator(builder.build()), launching.BoundKernel.launch, []
    capacity = sim.engine.contact_capacity

    def launch_after_growth(kernel, worlds, args, *schedule):
        if not isinstance(args, QuantityArguments):
            launch(kernel, worlds, args, *schedule)
            return
        sim.engine.grow_contact_capacity(capacity)
        answer = args.answer
        args.answer = padded = np.pad(answer, [(0, 0), (0, answer.size)])
        launch(kernel, worlds, args, *schedule)
        answer[...], margin = np.hsplit(padded, 2)
        margins.append(margin)

    monkeypatch.setattr(launching.BoundKernel, "launch", launch_after_growth)
    assert capacity < len(sim.contacts(sim.state()).world) == 20 * 19 // 2
    assert margins and not any(margin.any() for margin in margins)
