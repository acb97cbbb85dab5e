"""Record what ansible-core makes of each template in templates.txt.

Run in this directory, with ansible-core, netaddr and the collection
ansible.utils installed:

    python record.py templates.txt > answers.jsonl

Templates are evaluated in this process; no host is contacted.
"""

import json
import os
import sys
from pathlib import Path

from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.parsing.dataloader import DataLoader
from ansible.plugins.loader import init_plugin_loader
from ansible.release import __version__
from ansible.template import Templar, trust_as_template


def answer(templar: Templar, template: str) -> dict[str, str]:
    """Return the value as Python's repr, which shows its type, or the kind of failure."""
    try:
        return {"value": repr(templar.template(trust_as_template(template)))}
    except AnsibleUndefinedVariable:
        return {"error": "undefined"}
    except AnsibleError:
        return {"error": "failed"}


def main() -> None:
    init_plugin_loader()
    os.environ.update(SAMPLE_SET="from env", SAMPLE_EMPTY="", HOME="/home/sample")
    loader = DataLoader()
    variables = loader.load_from_file("vars.yaml", trusted_as_template=True)
    templar = Templar(loader=loader, variables=variables)
    print(json.dumps({"recorded_with": f"ansible-core {__version__}"}))
    for line in Path(sys.argv[1]).read_text(encoding="utf-8").split("\n"):
        if line and not line.startswith("#"):
            template = line.removeprefix("unsupported: ").replace("⏎", "\n")
            print(json.dumps({"template": template, **answer(templar, template)}, ensure_ascii=False))


if __name__ == "__main__":
    main()
