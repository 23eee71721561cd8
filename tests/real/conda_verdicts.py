"""Prints conda's own verdict on pairs of a specification and a package, from environments' records."""

import json
import sys
from pathlib import Path

from conda.models.match_spec import MatchSpec

records = [json.loads(path.read_text()) for prefix in sys.argv[1:] for path in Path(prefix).glob("conda-meta/*.json")]
builds = {(each["version"], each["build"]) for each in records} | {("1.1.1w", "h0"), ("9e", "h0"), ("2024a", "h0")}
for text in sorted({spec for each in records for spec in each["depends"] + each.get("constrains", [])}):
    spec = MatchSpec(text)
    for version, build in sorted(builds):
        record = {"name": spec.name, "version": version, "build": build, "build_number": 0}
        print(text, version, build, spec.match(record), sep="\t")
