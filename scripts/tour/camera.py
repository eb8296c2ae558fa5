"""Takes the four variants of a page, and notes what is wrong with it."""

import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal

from playwright.sync_api import Browser, ConsoleMessage, Error, Page

SIZES = {1366: 768, 1920: 1080}
THEMES: tuple[Literal["light", "dark"], ...] = ("light", "dark")
MOST_HEIGHT = 4000

Scene = Callable[[Page], object]
"""Brings the browser to what is to be seen."""


class Camera:
    def __init__(self, browser: Browser, url: str, folder: Path, only: list[str]) -> None:
        self.browser, self.url, self.folder, self.only = browser, url, folder, only
        self.findings: list[str] = []
        self.count = 0
        self._errors: list[str] = []

    def new_page(self) -> Page:
        """With cookies of its own."""
        context = self.browser.new_context(base_url=self.url, reduced_motion="reduce")
        context.set_default_timeout(30_000)
        page = context.new_page()
        page.on("console", self._note)
        page.on("pageerror", lambda error: self._errors.append(error.message))
        return page

    def wants(self, name: str) -> bool:
        return any(self._themes(name, width) for width in SIZES)

    def take(
        self, name: str, page: Page, scene: Scene | str, *, status: int = 200, each_size: bool = False
    ) -> None:
        """A scene may be an address. `status` is a refusal that belongs to it. `each_size` plays it anew."""
        self._errors.clear()
        widths = [width for width in SIZES if self._themes(name, width)]
        try:
            for width in widths:
                page.set_viewport_size({"width": width, "height": SIZES[width]})
                if each_size or width == widths[0]:
                    page.goto(scene) if isinstance(scene, str) else scene(page)
                    page.wait_for_load_state()
                self._save(name, page, width)
        except (Error, AssertionError) as error:
            self.findings.append(f"{name}: not reached: {str(error)[:400]}")
        unexpected = [each for each in self._errors if not re.search(rf"status of {status}\b", each)]
        self.findings += [f"{name}: {each}" for each in dict.fromkeys(unexpected)]

    def _save(self, name: str, page: Page, width: int) -> None:
        page.mouse.move(0, 0)
        wide, high = page.evaluate("['scrollWidth', 'scrollHeight'].map((s) => document.documentElement[s])")
        if wide > width:
            self.findings.append(f"{name}: overflows by {wide - width} px at {width}")
        for theme in self._themes(name, width):
            page.emulate_media(color_scheme=theme)
            page.screenshot(
                path=self.folder / f"{name}-{width}-{theme}.png",
                full_page=high > SIZES[width],
                clip={"x": 0, "y": 0, "width": width, "height": MOST_HEIGHT},
                animations="disabled",
                caret="initial",
            )
            self.count += 1

    def _themes(self, name: str, width: int) -> list[Literal["light", "dark"]]:
        return [
            theme
            for theme in THEMES
            if any(
                fnmatch(name, each) or fnmatch(f"{name}-{width}-{theme}", each) for each in self.only or "*"
            )
        ]

    def _note(self, message: ConsoleMessage) -> None:
        if message.type in ("error", "warning"):
            self._errors.append(f"{message.text} ({message.location['url']})")
