import pytest

pytest.register_assert_rewrite("beyond_copy", "harness", "known_chains", "naming", "recording")


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    """Each test has its own directory, and sees none of the user's caches or servers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PERF_BUILDID_DIR", str(tmp_path / "perf-cache"))
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)


def pytest_unconfigure(config):
    outcomes = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors, skipped = (len(outcomes.get(outcome, ()))
                                       for outcome in ("passed", "failed", "error", "skipped"))
    print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
