import pytest
from visitors import Keyboard, Mouse

from browser import CHROMIUM, browser


@pytest.fixture(scope="session")
def chromium():
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    with browser() as page:
        yield page


@pytest.fixture
def page(chromium):
    chromium.errors.clear()
    chromium.requests.clear()
    yield chromium
    assert chromium.errors == [] and all(url.endswith(".html") for url in chromium.requests)


@pytest.fixture(params=[f"{hand}-{width}" for width in (375, 1280) for hand in ("mouse", "keyboard")])
def visitor(request, page):
    hand, width = request.param.split("-")
    yield {"mouse": Mouse, "keyboard": Keyboard}[hand](page, int(width))
    assert page.value("document.documentElement.scrollWidth <= innerWidth")
