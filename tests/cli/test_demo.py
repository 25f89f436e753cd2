import re


def test_demo_runs_without_input(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert min(map(float, re.findall(r"([\d.]+)%", run_command("demo"))[:3])) > 95
    assert (tmp_path / "calotte-demo" / "heads.png").is_file()
