import re
from pathlib import Path

import pytest

BLOCK_PATTERN = re.compile(r"{% blocktranslate(.*?)%}(.*?){% endblocktranslate", re.DOTALL)


@pytest.mark.no_database
def test_blocktranslate_uses_every_variable_that_it_binds():
    """An unused binding is the sign of a partial rename: Django renders the old name as an empty string."""
    unused_bindings = [
        (path.name, name)
        for path in (Path(__file__).parents[1] / "templates").rglob("*.html")
        for arguments, text in BLOCK_PATTERN.findall(path.read_text())
        for name in re.findall(r"(?<!count )\b(\w+)=", arguments)
        if f"{{{{ {name} }}}}" not in text
    ]
    assert unused_bindings == []
