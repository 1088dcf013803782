"""Draws a terminal's text, with its colours, as an SVG picture."""

import html
import io

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

COLUMNS = 100
PALETTE = ["1b1f27", "f47067", "7bd88f", "e5c07b", "6cb6ff", "dcbdfb", "56d4dd", "d8dee9", "5c6675"]
# Unlike rich's own, it fetches no font and draws no window.
TEMPLATE = """\
<svg viewBox="0 0 {width} {terminal_height}" xmlns="http://www.w3.org/2000/svg" role="img">
<title>TITLE</title>
<style>
text {{ font: {char_height}px Menlo, "DejaVu Sans Mono", Consolas, monospace; }}
{styles}
</style>
<defs>{lines}</defs>
<rect width="100%" height="100%" rx="10" fill="#1b1f27"/>
<g transform="translate(18 12) scale(.98 .95)">{backgrounds}{matrix}</g>
</svg>
"""


def render(screen: str, title: str) -> str:
    colours = [(red, green, blue) for red, green, blue in map(bytes.fromhex, PALETTE)]
    theme = TerminalTheme(colours[0], colours[7], colours[:8], [colours[8], *colours[1:8]])
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(screen.removesuffix("\n")), no_wrap=True)
    template = TEMPLATE.replace("TITLE", html.escape(title))
    return console.export_svg(theme=theme, code_format=template, unique_id="terminal")
