# SPDX-License-Identifier: BSD-3-Clause
"""`make bench-training`: its options, its checks, its arithmetic, and short real runs."""

import sys
from collections import Counter
from pathlib import Path

import pytest
from bifrost import pytorch, training_options
from bifrost.bench.configurations import CONFIGURATIONS
from bifrost.bench.suite import profile
from bifrost.bench.training import allreduce, costs, ddp, mpi, times
from bifrost.bench.training.allreduce import Case, Count
from bifrost.bench.training.cluster import cluster
from bifrost.build import programs
from bifrost.errors import BifrostError
from bifrost.lab.plugin import USER_SPACE
from bifrost.steps import output
from bifrost.training_options import UNPROTECTED, WIREGUARD

KIB, MIB = 1 << 10, 1 << 20


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--ranks 1", "'1' is not a number from 2 to 8"),
        ("--ranks 2,,4", "'' is not a number"),
        ("--buckets 16K", "'16K' is not a number"),
        ("--buckets 48", "48 KiB does not divide --mib 4"),
        ("--mib 1 --buckets 2048", "2048 KiB does not divide --mib 1"),
        ("--steps 1", "from 2 to"),
        ("gloo", "invalid choice"),
    ],
)
def test_a_wrong_option_names_its_cause(words, cause, capsys):
    with pytest.raises(SystemExit):
        training_options.parse(words.split())
    assert cause in capsys.readouterr().err


def test_lists_may_have_blanks_and_any_order():
    assert training_options.parse(["--ranks", "4, 2,4"]).ranks == [2, 4]


def test_the_all_reduce_alone_fetches_nothing():
    assert training_options.prepare(["all-reduce"]).options == []


def test_a_wrong_folder_is_refused_before_anything_is_fetched(tmp_path):
    with pytest.raises(BifrostError, match="is not a folder"):
        pytorch.mounts(str(tmp_path / "lost"))
    (tmp_path / "config.json").touch()
    with pytest.raises(BifrostError, match=r"has no \*\.safetensors"):
        pytorch.mounts(str(tmp_path))


def test_messages_are_counted_as_in_the_paper():
    # Its example is GPT2-XL, with 142 buckets on four GPUs.
    case = Case(UNPROTECTED, 4, 142 * MIB, MIB)
    assert case.messages == 1704
    assert case.moved_bytes == 3 * case.gradient


def test_wireguard_counts_as_crypto_and_packets():
    functions = ("chacha_8block_xor_avx2", "poly1305_blocks_avx2", "wg_packet_rx_poll")
    assert list(map(profile.kind, functions)) == ["crypto", "crypto", "packet processing"]


def test_the_tables_recover_known_costs():
    def count(case, per_byte):
        cost = costs.Model(per_byte, 10 * KIB).cost(case)
        return Count([{USER_SPACE: cost * factor} for factor in (1.2, 1, 0.9)], 0)

    cases = [Case(UNPROTECTED, n, MIB, bucket) for n in (2, 4) for bucket in (4 * KIB, MIB)]
    guests = {"vanilla": 1, "cvm": 3, "bifrost": 2}
    results = {case: {name: count(case, guests[name]) for name in guests} for case in cases}
    each, _kinds, growth = costs.tables(results)
    assert each.rows[0][3:5] == ["1,024", "12.0 ±15%"]
    assert growth.rows[2] == [UNPROTECTED, "bifrost", "2.00", "10,240", "50.0", "0%"]
    assert list(map(str, costs.verdicts(results))) == ["1.495 MISSES ≥ 1.5", "1.49 MISSES ≥ 1.5"]


@pytest.mark.parametrize(
    ("link", "change", "cause"),
    [
        (UNPROTECTED, {"wire_bytes": MIB}, "the wire carried"),
        (UNPROTECTED, {"rx_zero_copy_bytes": MIB}, "zero copy was not in use"),
        (UNPROTECTED, {"merged_segments": 0}, "PRPR merged 0"),
        (WIREGUARD, {"tunnel_bytes": MIB}, "WireGuard carried"),
        (WIREGUARD, {"tx_bounced_bytes": MIB}, "were bounced"),
    ],
)
def test_an_all_reduce_off_its_path_is_an_error(link, change, cause):
    names = ("wire_bytes", "tunnel_bytes", "rx_zero_copy_bytes", "merged_segments")
    good = dict.fromkeys(names, 2 * MIB)
    subject = (CONFIGURATIONS["bifrost"], Case(link, 2, MIB, MIB), 1)
    allreduce.check(*subject, Counter(good))
    with pytest.raises(BifrostError, match=cause):
        allreduce.check(*subject, Counter(good | change))


def training(seconds=(1, 1, 1), loss=3.0, sha256="a", sent=200):
    steps = [ddp.Step(each, (2.0, loss), Counter(rank_bytes=sent)) for each in seconds]
    return ddp.Training(steps, [{"sha256": name, "bytes": 100} for name in ("a", sha256)])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"loss": 3.0000001}, "step 1 has the losses"),
        ({"sha256": "b"}, "different weights"),
        ({"sent": 199}, "sent 199 of 200 bytes to the valves"),
    ],
)
def test_training_that_differs_is_an_error(change, cause):
    ddp.check({"forwarder": training(), "valve": training()})
    with pytest.raises(BifrostError, match=cause):
        ddp.check({"forwarder": training(), "valve": training(**change)})


def test_steps_are_compared_in_pairs_after_the_warm_up():
    results = {"forwarder": training((1, 1, 2, 4)), "valve": training((9, 1.5, 2.2, 4))}
    assert str(times.verdict(results)) == "1.10 MISSES ≤ 1.05"


@pytest.mark.parametrize(
    ("cpus", "ranks", "gates"),
    [
        (1, (0, 0), ((0, 0), (0, 0))),
        (2, (0, 0), ((1, 0), (1, 0))),
        (4, (0, 1), ((2, 0), (3, 1))),
        (8, (0, 1), ((2, 4), (3, 5))),
    ],
)
def test_regularizers_keep_off_the_cpus_of_ranks_and_inside_threads(cpus, ranks, gates):
    assert ddp.placement(cpus) == (ranks, gates)


def test_the_driver_builds_and_explains_itself():
    with pytest.raises(BifrostError, match="usage: allreduce"):
        output([programs.build("allreduce")])


@pytest.mark.full
@pytest.mark.lab
def test_two_guests_sum_over_both_links_and_polling_is_noticed(monkeypatch):
    with cluster(CONFIGURATIONS["bifrost"], 2) as stations:
        crypto = {}
        for link in (UNPROTECTED, WIREGUARD):
            ((_, count),) = allreduce.sweep(stations, link, 2 * MIB, [2 * MIB], 1)
            crypto[link] = profile.by_kind(count.runs[0])["crypto"]
        assert crypto[WIREGUARD] > 2 * MIB + crypto[UNPROTECTED]
        monkeypatch.setattr(mpi, "SECONDS_TO_FALL_ASLEEP", 3)
        with (
            mpi.launch(stations, UNPROTECTED, KIB, spin=True) as job,
            pytest.raises(BifrostError, match="kept running while it waited"),
        ):
            job.require_sleep(KIB)


@pytest.mark.full
@pytest.mark.lab
def test_two_jobs_take_turns_behind_their_gates():
    if "4294967295" not in Path("/proc/self/uid_map").read_text():
        pytest.skip("real-time priority needs root")
    rank = [sys.executable, Path(__file__).with_name("stand_in_rank.py")]
    results = ddp.measure(rank, steps=2, rate=100_000_000, mtu=9000)
    assert len({step.losses for step in results["valve"].steps}) == 3
    assert all(step.grown["pushed_bytes"] > 2 * MIB for step in results["valve"].steps)
    losses, steps = times.tables(results)
    assert len(losses.rows) == 3
    assert [row[0] for row in steps.rows[:2]] == ["forwarders", "valves"]
