from tests.engines import Bench


def test_refused_words_make_no_streams():
    bench = Bench({"learn": {"family": "gaussian"}}, streams=2)
    junk = [(f"junk/{i}", b"word") for i in range(5)]
    results = bench.deliver([*junk, ("a", 1.5), ("b", b"word"), ("b", 2.5)])
    assert [(result["stream"], result["seq"]) for result in results] == [("a", 1), ("b", 1)]
    assert bench.engine.names == ["a", "b"]
    assert [code for code, _ in bench.problems] == ["not_a_number"] * 6
