import asyncio

from service import slices
from service.slices import in_slices


def test_long_jobs_take_turns_and_other_work_comes_between_any_two_slices(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_S", 0.0)
    done = []

    def job(name):
        yield
        for _ in range(3):
            done.append(name)
            yield
        return name

    async def serve():
        jobs = asyncio.gather(in_slices(job("a")), in_slices(job("b")))
        while not jobs.done():
            if done[-1:] != ["-"]:
                done.append("-")
            await asyncio.sleep(0)
        return await jobs

    assert asyncio.run(serve()) == ["a", "b"]
    assert "".join(done) == "-a-b-a-b-a-b-"
