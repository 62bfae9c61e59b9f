"""What the reading of a user's data tells them."""

import logging
from collections.abc import Mapping

log = logging.getLogger("holieval")


class Notices:
    """Logs lines and keeps them, so that a later command can give them without reading the data."""

    def __init__(self) -> None:
        self.levels: dict[str, int] = {}
        """Each line that was given, with its level of logging."""
        self._recalled: set[str] = set()

    def give(self, level: int, text: str) -> None:
        self.levels[text] = level
        if text not in self._recalled:
            log.log(level, "%s", text)

    def recall(self, levels: Mapping[str, int]) -> None:
        """Gives an earlier command's lines. They are not given again if the data is read after all."""
        for text, level in levels.items():
            if text not in self.levels:
                self.give(level, text)
                self._recalled.add(text)
