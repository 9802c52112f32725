import asyncio

from runstone.sandbox.python import slots as module
from runstone.sandbox.python.slots import Slots


async def use(slots, session, order):
    async with slots.hold(session) as turn:
        turn.begin()
        order.append(session)
        await asyncio.sleep(0)


async def test_a_small_session_is_served_when_a_huge_one_s_turn_ends(monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 0)
    slots, order = Slots(2), []
    await asyncio.gather(*(use(slots, name, order) for name in ["huge"] * 500 + ["small"] * 2))
    assert order[:6].count("small") == 2


async def test_a_session_keeps_its_slot_within_a_turn(monkeypatch):
    monkeypatch.setattr(module, "_TURN_SECONDS", 1000)
    slots, order = Slots(1), []
    await asyncio.gather(*(use(slots, name, order) for name in "ababab"))
    assert "".join(order) == "aaabbb"


async def test_no_slot_is_lost_whenever_its_users_are_cancelled():
    slots = Slots(2)
    for steps in range(1, 8):
        users = [asyncio.create_task(use(slots, name, [])) for name in "aabbcc"]
        for _ in range(steps):
            await asyncio.sleep(0)
        for user in users:
            user.cancel()
        await asyncio.wait(users)
    async with asyncio.timeout(10), slots.hold("a"), slots.hold("b"):
        assert slots._free == 0
