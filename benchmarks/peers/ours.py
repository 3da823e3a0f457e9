"""Townhall, as a user runs it. The clock takes in the study, the journal and the report."""

import tempfile

import harness as h

import townhall


def study(workload, size):
    if workload == "chat":
        agents = [{"name": f"agent_{i}", "role": h.persona(i)} for i in range(h.SPEAKERS)]
        return townhall.Team(agents=agents, task=h.TOPIC, max_turns=size)
    questions = [{"text": text, "sees": "all", "themes": False} for text in h.QUESTIONS]
    people = [{"background": h.persona(index)} for index in range(size)]
    return townhall.Survey(people=people, questions=questions)


async def work(url, workload, size):
    with tempfile.TemporaryDirectory() as out:
        options = {"model": h.MODEL, "base_url": url, "concurrency": h.CONCURRENCY, "quiet": True}
        results = await townhall.run_async(study(workload, size), out=out, **options)
    assert results.complete
    return results.spent.calls


if __name__ == "__main__":
    h.timed(work)
