import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE_OF_MODULE = {"sklearn": "scikit-learn", "flatcart": "dask"}


def test_a_missing_package_is_blamed_on_an_extra_that_installs_it():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    calls = re.findall(r'needs_extra\("(\w+)"\):\s+(?:from|import) (\w+)', source)
    assert len(calls) == source.count("with needs_extra(")
    for extra, module in calls:
        packages = [
            re.match(r"[\w-]+", line)[0] for line in project["optional-dependencies"][extra]
        ]
        assert PACKAGE_OF_MODULE.get(module, module) in packages, (module, extra)
