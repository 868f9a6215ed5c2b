"""The package installed outside the checkout: `make test-install`."""

import os
import subprocess
import sys
import sysconfig

import pytest
import tiny
import yaml

pytestmark = pytest.mark.install


def built_wheel(folder):
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, tiny.ROOT], check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    return f"git+{tiny.ROOT.as_uri()}"


@pytest.mark.parametrize("package", [built_wheel, git_url])
def test_seqreach_run_makes_the_report_in_an_empty_folder(package, model_folder, tmp_path):
    venv, empty = tmp_path / "venv", tmp_path / "a folder with spaces"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", package(tmp_path)], check=True)
    # Borrow the pinned dependencies. This does not bring in the editable seqreach beside them.
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([*pip, "check"], check=True)

    empty.mkdir()
    settings = tiny.config(
        model_folder, cramming={"searches": ["grow"], "steps": {"grow": 20}}, stages=["cramming"]
    )
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(settings))
    printed = subprocess.check_output(
        [venv / "bin/seqreach", "run", "--cores", "all", "--configfile", tmp_path / "tiny.yaml"],
        cwd=empty,
        env=os.environ | {"PATH": os.defpath},
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (empty / "results/tiny/paper.pdf").is_file()
    printed += next(empty.glob(".snakemake/log/*")).read_text()
    assert str(packages / "seqreach/bundle") in printed and str(tiny.ROOT / "src") not in printed
