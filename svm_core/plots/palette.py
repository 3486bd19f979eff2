"""The colours of plots and pages. Classes take Okabe and Ito's, which colour-blind readers can tell apart."""

from typing import NamedTuple


class Theme(NamedTuple):
    background: str
    ink: str
    muted: str
    grid: str
    classes: tuple[str, ...]

    def colour(self, number: int) -> str:
        return self.classes[number % len(self.classes)]


_SHARED = "#009e73", "#cc79a7", "#d55e00"
LIGHT = Theme(
    "#ffffff", "#1b1f24", "#59636e", "#dfe3e8", ("#0072b2", "#e69f00", *_SHARED, "#56b4e9", "#b5a800", "#666666")
)
DARK = Theme(
    "#14181d", "#e8ecf1", "#9ba6b2", "#333b45", ("#56b4e9", "#e69f00", *_SHARED, "#2f7fc1", "#f0e442", "#bbbbbb")
)
THEMES = {"light": LIGHT, "dark": DARK}
