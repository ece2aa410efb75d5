from chaos import Chaos


def test_a_short_storm_loses_nothing(tmp_path):
    chaos = Chaos(tmp_path, seed=1, size=200)
    counts, _ = chaos.run()
    assert counts == dict.fromkeys(counts, 0)
    assert sum(chaos.faults.values()) >= 2
