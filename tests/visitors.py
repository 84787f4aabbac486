"""Two visitors of a page. One has only a mouse, and the other only a keyboard."""

import json
from pathlib import Path


def found(selector):
    return f"document.querySelector({json.dumps(selector)})"


class Visitor:
    def __init__(self, page, width):
        self.page, self.width, self.text = page, width, page.text

    def open(self, path, place=""):
        self.page.open(Path(path), self.width, 800, place)

    def texts(self, selector):
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.page.value(f"{every}.map(one => one.textContent)")

    def attribute(self, selector, name):
        return self.page.value(f"{found(selector)}.getAttribute({json.dumps(name)})")

    def has_focus(self, selector):
        return self.page.value(f"document.activeElement === {found(selector)}")

    def follow(self, words):
        """Takes the first entry of the list of faults and waits that has these words, and returns it."""
        place = next(k for k, text in enumerate(self.texts(".marks button")) if words in text)
        self.activate(selector := f".marks li:nth-child({place + 1}) button")
        return selector

    def pick(self, selector, text):
        """A list that drops down is the system's, which only keys reach."""
        self.page.value(f"{found(selector)}.focus()")
        self.page.press("Home", *["ArrowDown"] * self.texts(f"{selector} option").index(text))


class Mouse(Visitor):
    def activate(self, selector):
        self.page.click(selector)

    def go_to(self, time, end):
        width = self.page.value(f"{found('.chart')}.clientWidth")
        self.page.drag(".chart", (60 + (width - 74) * time / end) / width)

    def choose(self, agent):
        self.page.click(f"[data-agent='{agent}']")

    def zoom_in_and_move_right(self):
        self.page.click(".zoom button")
        self.page.drag(".graph", 0.4, 0.45, 0.5)


class Keyboard(Visitor):
    def reach(self, selector):
        for _ in range(200):
            if self.has_focus(selector):
                return
            self.page.press("Tab")
        raise AssertionError(f"Tab does not reach {selector}")

    def activate(self, selector):
        self.reach(selector)
        self.page.press(" ")

    def pick(self, selector, text):
        self.reach(selector)
        super().pick(selector, text)

    def go_to(self, time, end):
        self.reach("#slider")
        self.page.press("Home")
        while float(self.text("#clock").removeprefix("time ").replace(",", "")) < time:
            self.page.press("ArrowRight")

    def choose(self, agent):
        self.pick("#subject", self.texts("#subject option")[agent + 1])

    def zoom_in_and_move_right(self):
        self.reach(".graph")
        self.page.press("+", "ArrowLeft")
