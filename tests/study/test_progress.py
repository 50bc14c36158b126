from types import SimpleNamespace

from firsttouch.research import progress


def test_the_time_left_comes_after_the_first_step_and_leaves_compilation_out(monkeypatch, capsys):
    clock = iter([0, 110])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(progress.compilations, "ended_at", 100)
    with progress.progress_bar("Training", 61, shown=True) as advance:
        advance(1)
    assert capsys.readouterr().err.strip() == "Training: 2%, about 0:10:00 left"
