import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import secondread
from secondread.cli.app import main
from secondread.cohort.phantoms import CLASSES, write_phantoms

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["SECONDREAD_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SECONDREAD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set SECONDREAD_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def phantoms(tmp_path_factory):
    return write_phantoms(tmp_path_factory.mktemp("phantoms"), patients=45)


@pytest.fixture(scope="session")
def study(phantoms, tmp_path_factory):
    return secondread.run(
        phantoms, tmp_path_factory.mktemp("study"), "acos", budget="quick", classes=CLASSES, quiet=True
    )


@pytest.fixture(scope="session")
def browser():
    """Chromium or Chrome from the PATH, without a window or any traffic of its own."""
    if not (path := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        pytest.skip("there is no Chromium on the PATH")
    quiet = "disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--{flag}" for flag in quiet.split()])


@pytest.fixture(scope="session")
def pretrained():
    """MobileNetV3's ImageNet weights, which are downloaded once."""
    pytest.importorskip("timm").create_model("mobilenetv3_large_100.ra_in1k", pretrained=True)


@pytest.fixture(scope="session")
def tiny_weights(tmp_path_factory):
    """Random ones of timm's `test_efficientnet`, for tests of the plumbing."""
    torch, timm = pytest.importorskip("torch"), pytest.importorskip("timm")
    torch.manual_seed(0)
    model, path = timm.create_model("test_efficientnet"), tmp_path_factory.mktemp("weights") / "tiny.pth"
    for _ in range(30):  # so that batch normalisation keeps the values in range
        model(torch.randn(4, 3, 32, 32))
    torch.save(model.state_dict(), path)
    return path


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["secondread", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return command
