# SPDX-License-Identifier: BSD-3-Clause
"""D1, D3 and D8: the host changes, moves and replays what it holds."""

import multiprocessing
import warnings
from contextlib import contextmanager

import pytest
from bifrost.lab.disk import CLOSE_PEER, CRYPT, INTEGRITY, open_peer
from bifrost.lab.process import wait_for
from bifrost_guest.disk import header

from disk.inside import BLOCK, UNTOUCHED, content
from disk.rig import MIB, started

NO_AES = ("-cpu", "max,-aes,-vaes,-pclmulqdq")


def attack_blocks(drive, start, old):
    """Change block 1, exchange 3 and 4, and put back an older 6. Return those four."""
    drive.flip(start + 1)
    drive.swap(start + 3, start + 4)
    drive.write(start + 6, old)
    return [1, 3, 4, 6]


def lines_about(rig, block):
    return rig.guest.run("dmesg").count(f": block {block} is damaged or stale")


@pytest.mark.parametrize("while_open", [True, False], ids=["open", "closed"])
def test_changed_moved_and_replayed_blocks_fail_alone(rig, either_volume, while_open):
    volume = either_volume
    volume.write(0, 8, 1)
    old = volume.drive.read(volume.data_start + 6)
    volume.write(0, 8, 2)
    if not while_open:
        volume.close()
    attacked = attack_blocks(volume.drive, volume.data_start, old)
    if not while_open:
        volume.open()

    # Linux prints only ten such lines in five seconds, and earlier tests may have had them.
    rig.guest.run("sleep 6; dmesg --clear")
    expected = [None if block in attacked else 2 for block in range(8)]
    assert volume.versions(0, 8) == volume.versions(0, 8) == expected
    assert [lines_about(rig, block) for block in (0, 1)] == [0, 1]
    assert rig.inside.after_failed_read(volume.node, 1) == UNTOUCHED * BLOCK

    result = volume.must("verify", volume.name)
    runs = [(run["offset"] // BLOCK, run["bytes"] // BLOCK) for run in result["damaged"]]
    assert (runs, result["good_bytes"]) == ([(1, 1), (3, 2), (6, 1)], 4 * BLOCK)
    assert volume.must("rotate", volume.name)["keys"] == 2
    volume.write(1, 6, 3)
    assert volume.versions(0, 8) == [2, *[3] * 6, 2]
    assert volume.must("rotate", volume.name)["keys"] == 1


def test_control_dm_crypt_takes_them_all(rig):
    drive = rig.drives["plain"]
    with rig.peer(CRYPT) as node:
        rig.inside.write(node, 0, 8, 1)
        old = drive.read(6)
        rig.inside.write(node, 0, 8, 2)
        attack_blocks(drive, 0, old)
        assert rig.inside.versions(node, 0, 8) == [2, -1, 2, -1, -1, 2, 1, 2]


def test_control_dm_integrity_takes_an_old_image_and_shows_unverified_bytes(rig):
    drive = rig.drives["plain"]

    def reopen(change):
        rig.guest.run(CLOSE_PEER)
        outcome = change()
        open_peer(rig.guest, INTEGRITY, drive)
        return outcome

    def changed_block(old):
        before = old.read_bytes()
        blocks = range(drive.size // BLOCK)
        return max(n for n in blocks if drive.read(n) != before[n * BLOCK :][:BLOCK])

    with rig.peer(INTEGRITY) as node:
        rig.inside.write(node, 0, 1, 1)
        old = reopen(lambda: drive.snapshot("old"))
        rig.inside.write(node, 0, 1, 2)
        reopen(lambda: drive.flip(changed_block(old)))
        assert content(0, 2)[:64] in rig.inside.after_failed_read(node, 0)
        reopen(lambda: drive.restore(old))
        assert rig.inside.versions(node, 0, 1) == [1]


def test_an_old_image_is_refused_until_the_tenant_rolls_back(either_volume):
    volume, drive = either_volume, either_volume.drive
    volume.write(0, 8, 1)
    volume.write(8, 1, 1)
    while_open = drive.snapshot("open")
    volume.close()
    closed = drive.snapshot("closed")
    volume.open()
    volume.write(0, 8, 2)
    volume.close()
    newest = drive.snapshot("newest")

    for old in (closed, while_open):
        drive.restore(old)
        refusal = volume.try_open()
        assert "it was rolled back" in refusal
        assert f"rollback CLIENT/{volume.name} {volume.root_on_device()}" in refusal
        assert drive.image.read_bytes() == old.read_bytes()

    volume.accept("rollback")
    volume.open()
    assert volume.versions(0, 10) == [*[1] * 9, 0]
    volume.close()
    drive.restore(newest)
    assert "it was rolled back" in volume.try_open()


def test_an_old_image_under_an_open_volume_gives_errors(either_volume):
    volume = either_volume
    volume.write(0, 1024, 1)
    volume.reopen()
    old = volume.drive.snapshot("old")
    volume.write(0, 4, 2)
    volume.write(600, 4, 2)
    volume.reopen()
    assert volume.versions(4, 1) == [1]
    volume.drive.restore(old)
    # The first leaf is cached, and the other is not.
    assert volume.versions(0, 5) == [None] * 4 + [1]
    assert volume.versions(600, 4) == [None] * 4


def test_the_fast_path_takes_no_replayed_discarded_or_lost_block(rig):
    with rig.volume("nvme") as volume:
        drive, start = volume.drive, volume.data_start
        volume.write(512, 1536, 1)
        kept = {block: drive.read(start + block) for block in (700, 1200)}
        volume.write(700, 1, 2)
        rig.guest.run(f"blkdiscard -f -o {1200 * BLOCK} -l {BLOCK} {volume.node}")
        volume.close()
        before = drive.snapshot("before")

        # The host hides an unflushed write from the recovery, and shows it later.
        volume.open()
        opened = drive.snapshot("opened")
        volume.write(1700, 1, 3, flush=False)
        wait_for(
            "the write", lambda: drive.read(start + 1700)[:16] != block_of(before, start + 1700)
        )
        volume.close("--force")
        kept[1700] = drive.read(start + 1700)
        drive.restore(opened)
        volume.open()
        volume.write(1701, 1, 4)
        volume.reopen()

        assert volume.versions(0, 1) == [0]
        for block, old in kept.items():
            drive.write(start + block, old)
        assert [volume.versions(block + 1, 1) for block in kept] == [[1], [1], [4]]
        assert volume.counters()["fast_blocks"] == 3
        assert [volume.versions(block, 1) for block in kept] == [[None], [0], [None]]


def block_of(image, block):
    with image.open("rb") as file:
        file.seek(block * BLOCK)
        return file.read(16)


def node_places(volume, node):
    """The leaves come first, and the top is node -1."""
    layout = header.parse(volume.drive.read(0)[:BLOCK], volume.drive.size)
    room = header.metadata_blocks(layout.blocks, 0, inline=layout.inline) - 1
    return [1 + layout.log_blocks + node % (room // 2) + copy * room // 2 for copy in (0, 1)]


def test_a_changed_or_moved_leaf_fails_its_blocks_until_it_is_salvaged(rig, volume):
    volume.write(0, 512, 1)
    volume.close()
    for first, second, third in zip(*(node_places(volume, n) for n in range(3)), strict=True):
        volume.drive.flip(first)
        volume.drive.swap(second, third)
    volume.open()
    assert [volume.versions(block, 1)[0] for block in (0, 128, 383, 384)] == [None, None, None, 1]
    with pytest.raises(OSError, match="Input/output"):
        volume.write(5, 1, 2)
    assert volume.must("verify", volume.name)["damaged"] == [{"offset": 0, "bytes": 384 * BLOCK}]

    volume.reopen("--salvage")
    rig.guest.run(f"blkdiscard -f -o {BLOCK} -l {383 * BLOCK} {volume.node}")
    volume.write(5, 1, 2)
    volume.reopen()
    assert volume.versions(0, 512) == [None] + [0] * 4 + [2] + [0] * 378 + [1] * 128


def test_a_damaged_node_above_the_leaves_can_be_salvaged_too(rig, volume):
    volume.write(0, 200, 1)
    volume.close()
    for place in node_places(volume, -1):
        volume.drive.flip(place)
    volume.open("--salvage")
    assert volume.versions(199, 1) == [None]
    rig.guest.run(f"blkdiscard -f {volume.node}")
    volume.write(0, 1, 2)
    volume.reopen()
    assert volume.must("verify", volume.name)["damaged"] == []
    assert volume.versions(0, 200) == [2] + [0] * 199


def test_verify_mends_a_leaf_that_is_still_cached(volume):
    volume.write(0, 8, 1)
    volume.must("verify", volume.name)
    for place in node_places(volume, 0):
        volume.drive.flip(place)
    assert volume.must("verify", volume.name)["damaged"] == []
    assert volume.counters()["damaged_nodes"] == 1
    volume.reopen()
    assert volume.versions(0, 8) == [1] * 8


def test_recovery_gives_up_a_damaged_leaf_only_when_told_to(volume):
    volume.write(0, 256, 1)
    volume.reopen()
    volume.write(0, 1, 2)
    volume.close("--force")
    for place in node_places(volume, 0):
        volume.drive.flip(place)
    assert "--salvage" in volume.try_open()
    volume.open("--salvage")
    assert volume.versions(0, 2) + volume.versions(127, 2) == [2, None, None, 1]


def test_a_log_that_is_changed_or_cut_short_is_refused(volume):
    for version in (1, 2, 3):
        volume.write(0, 4, version)
    head = int(volume.status()["root"].partition("-")[0])
    volume.close("--force")
    whole = volume.drive.snapshot("whole")
    for attack in (
        lambda: volume.drive.flip(1 + head - 1, 200),
        lambda: volume.drive.write(1 + head, bytes(BLOCK)),
        lambda: volume.drive.swap(1 + head, head),
    ):
        attack()
        assert "its log is damaged" in volume.try_open()
        volume.drive.restore(whole)
    volume.open()
    assert volume.versions(0, 4) == [3] * 4


def test_another_volume_is_not_taken_for_this_one(rig, volume):
    volume.close()
    ours = volume.drive.snapshot("ours")
    with rig.volume() as other:
        other.close()
    assert "is not that of the volume" in volume.try_open()
    volume.drive.write(0, ours.read_bytes()[:BLOCK])
    assert "holds no state of this volume" in volume.try_open()


def _toggle(memory):
    flipped = bytes(value ^ 1 for value in range(256))
    while True:
        memory[2000::BLOCK] = memory[2000::BLOCK].translate(flipped)


@contextmanager
def rewriting(pool):
    """Flip one bit of every page of the pool back and forth."""
    process = multiprocessing.get_context("fork").Process(target=_toggle, args=pool.maps)
    # The test has threads, but the child needs none of their locks.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def outcomes_of_rewriting(rig, volume, enough):
    races, seen, rounds = rig.host.remote.module("disk.races"), set(), []
    volume.write(0, 64, 1)

    def read():
        rounds.append(seen.update(races.read_all(volume.node, 64)))
        return enough(seen, len(rounds))

    with rewriting(rig.host.pool):
        wait_for("the rewriting to reach a read", read)
    return seen


def test_rewriting_the_pool_gives_errors_but_no_wrong_byte(rig, volume):
    def enough(seen, rounds):
        return rounds >= 20 and {1, None} <= seen

    assert outcomes_of_rewriting(rig, volume, enough) == {1, None}


def test_control_a_cipher_that_reads_twice_is_kept_off_the_pool(shared_switch, broker):
    drives = {"plain": {"node": "/dev/vda", "size": 8 * MIB}}
    with started(shared_switch, broker, drives, 3, NO_AES, zcio="16M") as rig:
        with rig.volume() as volume:
            assert outcomes_of_rewriting(rig, volume, lambda _, rounds: rounds >= 3) == {1}
            assert volume.counters()["pool_bytes"] == 0
        with rig.host.without("cipher"), rig.volume() as volume:
            assert -1 in outcomes_of_rewriting(rig, volume, lambda seen, _: -1 in seen)
