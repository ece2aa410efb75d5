from chaos import Chaos


def test_a_short_storm_loses_nothing(tmp_path):
    chaos = Chaos(tmp_path, seed=1, size=120)
    violations, setbacks = chaos.run()
    assert violations == dict.fromkeys(violations, 0)
    assert all(setbacks[what] for what in ("merged by rule", "repairs", "sent back red", "flakes")), setbacks
    assert sum(chaos.faults.values()) >= 2
