"""Checks that the manual is within its length, and that each link between the project's pages leads somewhere."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

MOST_WORDS = 20_000


def prose(page: Path) -> str:
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page: Path) -> set[str]:
    """The names that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page}: the link to {link} leads nowhere"


if __name__ == "__main__":
    pages = subprocess.check_output(["git", "ls-files", "*.md"], encoding="utf-8").splitlines()
    faults = [fault for page in pages for fault in broken_links(Path(page))]
    manual = [Path("README.md"), *Path("docs").glob("*.md")]
    words = sum(len(page.read_text(encoding="utf-8").split()) for page in manual)
    if words > MOST_WORDS:
        faults.append(f"README.md and docs/ have {words} words by `wc -w`; the limit is {MOST_WORDS}")
    sys.exit("\n".join(faults) or None)
