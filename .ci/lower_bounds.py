"""Print pip constraints that pin each dependency to the lowest version that flatcart declares."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["sklearn"]:
    print(requirement.replace(">=", "=="))
