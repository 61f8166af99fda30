"""What the tests in a browser share."""

PATIENCE_MS = 90_000
PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 900}
QUIET = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
