"""The manual's pages, and the fenced blocks in them."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# A comment above a block, which readers do not see, says why the block cannot be run.
_BLOCK = re.compile(
    r"^(?:<!-- not run: (?P<excuse>.+) -->\n)?```(?P<language>\w*)\n(?P<text>(?s:.*?))^```$",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    excuse: str | None

    @property
    def file_name(self):
        """A block that starts with a comment such as `# recipe.toml` is that file."""
        found = re.match(r"# (\w+\.(?:py|toml))\n", self.text)
        return found and found[1]

    @property
    def commands(self):
        """Each command of a shell block, with the lines that the page shows it printing."""
        if self.language == "sh":
            return [(line, []) for line in self.text.splitlines() if line]
        if self.language == "console":
            parts = re.split(r"^\$ ", self.text, flags=re.MULTILINE)[1:]
            return [(command, shown) for command, *shown in map(str.splitlines, parts)]
        return []


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks_of(page):
    return [Block(**found.groupdict()) for found in _BLOCK.finditer(page.read_text("utf-8"))]


def prose_of(page):
    return _BLOCK.sub("", page.read_text("utf-8"))
